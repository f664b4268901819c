#pragma once

#include <string>
#include <vector>

#include "topology/inventory/cpu_set.hpp"

namespace clusterstress {

// The CPUs that this process may be bound to. A launcher's own binding is undone, since it knows nothing of GPUs; what
// the launcher itself was confined to, by taskset or by a cgroup, is kept.
CpuSet reachable_cpus(bool under_launcher);

// Binds every thread of this process, those of MPI and BLAS included. bound_cpus() tells whether it worked.
void bind_threads(const CpuSet& cpus);
// Every CPU on which the kernel may run one of this process's threads.
CpuSet bound_cpus();

// Binds what this thread and its later children allocate, and returns the nodes that the kernel reports back. Returns
// none where a container forbids it; pages then lie beside the CPU that first touches them.
std::vector<int> bind_memory(const std::vector<int>& numa_nodes);

// The same on all hosts that run on one kernel, such as containers. Empty if unknown.
std::string boot_id();

}  // namespace clusterstress

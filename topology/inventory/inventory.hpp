#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "topology/device/gpu_device.hpp"
#include "topology/inventory/cpu_set.hpp"

namespace clusterstress {

// What lies above a part, from the machine down: socket, NUMA group, PCI bridges. The longer the start that two paths
// have in common, the nearer the parts are to each other.
using TreePath = std::vector<std::uint64_t>;

struct Core {
  static constexpr int no_numa_node = -1;

  CpuSet cpus;  // Its hardware threads.
  int socket = 0;
  int numa_node = no_numa_node;
  bool of_second_kind = false;  // Unlike the first core of a hybrid processor.
  TreePath path;
};

struct BusGpu {
  GpuIdentity identity;  // The UUID and the name may be empty, since the bus does not know them.
  CpuSet near_cpus;
  TreePath path;
};

struct NearPort {
  std::string name;  // "mlx5_2:1"
  TreePath path;
};

// What one machine has, whether or not this process may use it. Numbers are the operating system's.
struct Inventory {
  std::string host;
  std::string cpu_model;
  std::vector<Core> cores;      // Neighbours are adjacent.
  CpuSet allowed_cpus;          // To the process that looked.
  std::vector<int> numa_nodes;  // Those that are some core's own. Memory without CPUs is left out.
  std::uint64_t memory_bytes = 0;
  std::vector<BusGpu> gpus;  // NVIDIA's, by PCI address.
  std::vector<NearPort> ports;

  CpuSet cpus() const;
  // Of the cores that have one of `cpus`; sorted.
  std::vector<int> sockets_of(const CpuSet& cpus) const;
  std::vector<int> numa_nodes_of(const CpuSet& cpus) const;
  // The first of `cpus` on each core.
  std::vector<int> one_cpu_per_core(const CpuSet& cpus) const;
  // Null for a GPU that the bus does not show, as in some sandboxes.
  const BusGpu* find_gpu(const std::string& pci) const;
};

inline constexpr std::size_t largest_topology_bytes = 64 * MiB;

// This machine. Throws SetupError.
Inventory take_inventory();
// A machine that `lstopo FILE.xml` saved. Throws SetupError.
Inventory read_inventory(const std::string& xml_path);

}  // namespace clusterstress

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/reading.hpp"

// How the system around this process is set up. A batch job's limits and devices differ from a login shell's, so each
// rank asks for itself. /dev and /proc are looked for beside `sysfs_root`.

namespace clusterstress {

struct LockedMemory {
  std::optional<std::uint64_t> limit_bytes;  // Nothing for unlimited.
  bool exempt = false;                       // The process is privileged, and the limit does not bind it.
};

LockedMemory locked_memory();

struct RdmaAdapter {
  std::string name;  // "mlx5_0"
  std::string pci;   // Empty for one in software.
  bool is_virtual_function = false;
  std::size_t ports = 0;
};

std::vector<RdmaAdapter> list_rdma_adapters(const std::string& sysfs_root);

// Whether this process may open any verbs device in /dev/infiniband.
Reading<bool> can_open_verbs(const std::string& sysfs_root);

// Whether a container or a cgroup keeps a GPU that the driver knows from this process.
bool is_gpu_hidden(const std::string& sysfs_root, const std::string& pci);

std::string kernel_release();

// The NCCL_* and UCX_* variables, with what NCCL's configuration files add to them.
std::map<std::string, std::string> communication_variables();

// The plugins that NCCL would load, such as "libnccl-net.so.1.2 (401232 bytes)".
std::vector<std::string> nccl_plugins();

}  // namespace clusterstress

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/reading.hpp"
#include "topology/device/device.hpp"

namespace clusterstress {

struct GpuIdentity {
  std::string uuid;  // "GPU-..."
  std::string pci;   // "0000:5f:00.0"
  std::string name;

  bool operator==(const GpuIdentity&) const = default;
};

// The GPUs that CUDA shows this process, in the order of their ordinals, or why it shows none. Makes no context.
Reading<std::vector<GpuIdentity>> visible_gpus();

// Opens a visible GPU, of whose memory this process may use one part in `sharers`. Throws DeviceError.
std::unique_ptr<Device> open_gpu(const GpuIdentity& gpu, int sharers = 1);

}  // namespace clusterstress

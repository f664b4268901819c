#include "topology/device/gpu_device.hpp"

#include "base/build.hpp"
#include "base/errors.hpp"

namespace clusterstress {

Reading<std::vector<GpuIdentity>> visible_cuda_gpus();
std::unique_ptr<Device> open_cuda_gpu(const GpuIdentity& gpu, int sharers);

Reading<std::vector<GpuIdentity>> visible_gpus() {
  if constexpr (built_with_cuda) return visible_cuda_gpus();
  return Unknown{"this clusterstress was built without CUDA"};
}

std::unique_ptr<Device> open_gpu(const GpuIdentity& gpu, int sharers) {
  if constexpr (built_with_cuda) return open_cuda_gpu(gpu, sharers);
  throw SetupError(visible_gpus().reason());
}

}  // namespace clusterstress

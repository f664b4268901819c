#include "topology/sensors/nvml.hpp"

#include "base/build.hpp"

namespace clusterstress {

Reading<NvmlView> view_nvml_library();

std::shared_ptr<GpuSensors> NvmlView::find(std::string_view uuid_or_pci) const {
  for (const std::shared_ptr<GpuSensors>& gpu : gpus) {
    if (gpu->identity().uuid == uuid_or_pci || gpu->identity().pci == uuid_or_pci) return gpu;
  }
  return nullptr;
}

Reading<NvmlView> view_nvml() {
  if constexpr (built_with_cuda) return view_nvml_library();
  return Unknown{"this clusterstress was built without CUDA"};
}

Reading<std::shared_ptr<GpuSensors>> open_gpu_sensors(const GpuIdentity& gpu) {
  const Reading<NvmlView> view = view_nvml();
  if (!view.known()) return Unknown{view.reason()};
  // CUDA gives a MIG instance a UUID of its own, but the address of its card.
  for (const std::string& name : {gpu.uuid, gpu.pci}) {
    if (std::shared_ptr<GpuSensors> found = view->find(name)) return found;
  }
  return Unknown{"NVML does not show the GPU that CUDA shows"};
}

}  // namespace clusterstress

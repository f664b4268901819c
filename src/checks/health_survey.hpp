#pragma once

#include <string>
#include <vector>

#include "src/checks/check.hpp"
#include "topology/sensors/nvml.hpp"
#include "topology/sensors/pci_bus.hpp"

// The parts of the health check. None is collective.

namespace clusterstress {

// Facts "pci_bus", "odd_pci_device", "gpu_view", "gpu", "nvlinks" and "pcie_path".
void survey_gpus(const CheckContext& context, const std::vector<PciDevice>& bus);
// Facts "rdma_access", "rdma_hardware" and "pcie_path".
void survey_adapters(const CheckContext& context, const std::vector<PciDevice>& bus);

// The links between a GPU and the CPU. NVML knows the GPU's own link where sysfs does not.
Reading<std::vector<PciLink>> read_gpu_path(const std::string& sysfs_root, const std::string& pci,
                                            const GpuSensors* sensors);

// A fact "pcie_path" with the weakest link on the way to a part. An idle GPU's generation says nothing.
void record_pci_path(const CheckContext& context, const std::string& part, const std::string& pci,
                     const Reading<std::vector<PciLink>>& path, bool is_idle_gpu);

void record_nvlinks(const GpuSensors& gpu, Recorder& recorder);

}  // namespace clusterstress

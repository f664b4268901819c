#include "topology/inventory/inventory.hpp"

#include <algorithm>
#include <set>

namespace clusterstress {
namespace {

std::vector<int> distinct(const std::vector<Core>& cores, const CpuSet& cpus, int Core::*number) {
  std::set<int> numbers;
  for (const Core& core : cores) {
    if (overlap(core.cpus, cpus) && core.*number >= 0) numbers.insert(core.*number);
  }
  return {numbers.begin(), numbers.end()};
}

}  // namespace

CpuSet Inventory::cpus() const {
  CpuSet all;
  for (const Core& core : cores) all |= core.cpus;
  return all;
}

std::vector<int> Inventory::sockets_of(const CpuSet& cpus) const { return distinct(cores, cpus, &Core::socket); }

std::vector<int> Inventory::numa_nodes_of(const CpuSet& cpus) const { return distinct(cores, cpus, &Core::numa_node); }

std::vector<int> Inventory::one_cpu_per_core(const CpuSet& cpus) const {
  std::vector<int> firsts;
  for (const Core& core : cores) {
    if (overlap(core.cpus, cpus)) firsts.push_back(members_of(core.cpus & cpus).front());
  }
  return firsts;
}

const BusGpu* Inventory::find_gpu(const std::string& pci) const {
  const auto found = std::find_if(gpus.begin(), gpus.end(), [&](const BusGpu& gpu) { return gpu.identity.pci == pci; });
  return found == gpus.end() ? nullptr : &*found;
}

}  // namespace clusterstress

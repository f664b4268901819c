#pragma once

#include "topology/inventory/inventory.hpp"

namespace clusterstress {

struct CpuWish {
  CpuSet allowed;
  CpuSet near;  // The CPUs beside the rank's GPU, or none.
};

// For each rank, its CPUs. Ranks get whole cores while there are enough, then hardware threads, and only then share.
// A rank stays on its GPU's socket, so a socket that has no GPU is used only if there is a rank to spare.
std::vector<CpuSet> share_cores(const Inventory& inventory, const std::vector<CpuWish>& ranks);

}  // namespace clusterstress

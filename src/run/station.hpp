#pragma once

#include <memory>

#include "src/records/rank_info.hpp"
#include "topology/device/host_device.hpp"

namespace clusterstress {

// What this rank has to work with.
struct Station {
  RankInfo me;
  Roster roster;  // Indexed by world rank.
  std::unique_ptr<HostDevice> host;
  std::unique_ptr<Device> gpu;  // Null on a CPU rank, and until the first check that applies load.
  bool sits_out = false;        // Its GPU failed, so later checks go on without this rank.

  Device& device() const { return gpu ? *gpu : *host; }
};

}  // namespace clusterstress

#pragma once

#include <vector>

#include "collectives/world/group.hpp"
#include "src/records/rank_info.hpp"
#include "src/records/recorder.hpp"
#include "src/run/options.hpp"

namespace clusterstress {

struct Seat {
  RankInfo rank;
  std::vector<int> cores;  // One CPU number for each of the rank's physical cores.
};

// Collective. Shares out each node, binds every thread of this process, and records what placement_judge() weighs.
// Whatever is wrong with a node is recorded rather than thrown, so that every rank gets a seat.
Seat take_seat(const Group& everyone, const Options& options, Recorder& recorder);

}  // namespace clusterstress

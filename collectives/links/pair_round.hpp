#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "collectives/links/pair_side.hpp"
#include "collectives/world/group.hpp"
#include "topology/device/team.hpp"

namespace clusterstress {

// This rank's part in one pair.
struct Pairing {
  const UcxPort* port = nullptr;
  int partner = 0;  // A member of the group. Where it is this rank, the leader's pairing is followed by the other's.
  bool leads = false;
  PairPlan plan;
};

// Pairs that run at the same time, each side on a thread of its own. The main thread is free between start and finish.
class PairRound {
 public:
  // Collective. All ranks list their pairs in one common order.
  PairRound(const Group& group, Device& host, Device* gpu, const std::vector<Pairing>& pairings);
  ~PairRound();
  PairRound(const PairRound&) = delete;
  PairRound& operator=(const PairRound&) = delete;

  void start_measuring();
  // Until stop(), or for `duration`. The threads are bound to `cpus`, unless there are none.
  void start_load(Seconds duration, const std::vector<int>& cpus);
  // Any thread may call it.
  void stop() { stop_ = true; }

  // Collective. One result for each pairing.
  std::vector<PairResult> finish();

 private:
  struct Lane {
    std::unique_ptr<PairSide> side;  // Null if either side could not be set up.
    std::string partner_address;
    PairResult result;
    std::atomic<bool> has_result = false;
    std::unique_ptr<SideThread> thread;
  };

  void start(const std::vector<int>& cpus, const std::function<PairResult(Lane&)>& work);

  Group group_;
  std::atomic<bool> stop_ = false;
  std::atomic<bool> released_ = false;
  std::vector<Lane> lanes_;
};

}  // namespace clusterstress

#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "src/records/record.hpp"
#include "src/watchdog/roll_call.hpp"

namespace clusterstress {

enum class Trouble {
  none,
  deadlock,  // Every rank answers, and all are waiting.
  stall,     // A rank is stuck in its own work, or no longer answers.
};

// What rank 0 makes of the roll call.
Trouble find_trouble(const std::vector<RollCall::Heard>& ranks, const Deadlines& deadlines);

// The testimony about one rank, recorded as a fact of kind "suspect" for stall_judge(): what the roll call last heard,
// replaced by the rank's pulse where that can be read and is fresh.
Fields describe_suspect(int rank, const RollCall::Heard& heard, const std::optional<Fact>& pulse, double now_s,
                        const Deadlines& deadlines);

}  // namespace clusterstress

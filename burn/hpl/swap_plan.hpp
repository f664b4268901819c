#pragma once

#include <optional>
#include <span>
#include <vector>

#include "burn/hpl/kernels.hpp"

namespace clusterstress::hpl {

// A panel's swaps as one permutation: the pivot rows become U, and the rows that they displace from the top of the
// panel fill the holes that they leave. Rows that travel pass through buffers, in slots that are grouped by rank.
// Local rows count from this rank's first one in the panel.
struct SwapPlan {
  struct Slots {
    Index first = 0;
    Index count = 0;
  };

  int top_owner = 0;
  std::vector<RowMove> pack_pivots;  // Local row to slot.
  std::vector<RowMove> sort_pivots;  // Slot to row of U.
  std::vector<RowMove> fill_holes;   // Local row to local row.
  // Local row to slot on the top's owner; slot to local row on the others.
  std::vector<RowMove> ship_displaced;
  std::vector<Slots> pivot_slots;      // By the rank that sends them.
  std::vector<Slots> displaced_slots;  // By the rank that receives them.
};

// Nothing unless the pivots are different rows from `first` up to `n`.
std::optional<SwapPlan> plan_swaps(std::span<const int> pivots, Index first, Index n, const Axis& rows);

}  // namespace clusterstress::hpl

#pragma once

#include "burn/hpl/attempt.hpp"
#include "burn/hpl/swap_plan.hpp"

namespace clusterstress::hpl {

// Some columns of a rank's rows from the panel down, and buffers of that width, stored by rows.
struct SwapTarget {
  Matrix rows;
  Matrix displaced;
  Matrix gathered;  // Empty where the pivot rows are not wanted.
  Matrix sorted;
};

// Carries out a SwapPlan.
class Swaps {
 public:
  // Queues the upload of the plan's moves on the side lane. `staging` is in use until then.
  Swaps(Attempt& attempt, SwapPlan plan, RowMove* staging, RowMove* on_device);

  // On the side lane. Collective over the grid column. Null if nothing travels.
  Communicator::Pending start(const SwapTarget& target) const;
  // Once the transfer is done: fills the last holes, and returns the pivot rows in their order.
  Matrix complete(const SwapTarget& target, Kernels& kernels) const;

 private:
  Communicator::Pending exchange(const SwapTarget& target) const;
  bool holds_top() const { return plan_.top_owner == attempt_.layout.rows.me; }

  Attempt& attempt_;
  SwapPlan plan_;
  std::span<const RowMove> pack_pivots_;
  std::span<const RowMove> sort_pivots_;
  std::span<const RowMove> fill_holes_;
  std::span<const RowMove> ship_displaced_;
};

}  // namespace clusterstress::hpl

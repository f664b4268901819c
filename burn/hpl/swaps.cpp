#include "burn/hpl/swaps.hpp"

#include <utility>

namespace clusterstress::hpl {

Swaps::Swaps(Attempt& attempt, SwapPlan plan, RowMove* staging, RowMove* on_device)
    : attempt_(attempt), plan_(std::move(plan)) {
  std::size_t count = 0;
  const auto stage = [&](const std::vector<RowMove>& moves) {
    std::copy(moves.begin(), moves.end(), staging + count);
    return std::span(on_device + std::exchange(count, count + moves.size()), moves.size());
  };
  pack_pivots_ = stage(plan_.pack_pivots);
  sort_pivots_ = stage(plan_.sort_pivots);
  fill_holes_ = stage(plan_.fill_holes);
  ship_displaced_ = stage(plan_.ship_displaced);
  attempt.side.queue->copy(on_device, staging, count * sizeof(RowMove));
}

Communicator::Pending Swaps::start(const SwapTarget& target) const {
  Kernels& kernels = *attempt_.side.kernels;
  if (!target.gathered.empty()) kernels.copy_rows(target.rows, target.gathered, pack_pivots_);
  kernels.copy_rows(target.rows, target.rows, fill_holes_);
  if (holds_top()) kernels.copy_rows(target.rows, target.displaced, ship_displaced_);
  return exchange(target);
}

Communicator::Pending Swaps::exchange(const SwapTarget& target) const {
  const Axis& axis = attempt_.layout.rows;
  std::vector<Outgoing> sends;
  std::vector<Incoming> receives;
  const auto add = [](auto& messages, int peer, const Matrix& buffer, SwapPlan::Slots slots) {
    if (slots.count > 0 && !buffer.empty())
      messages.push_back({peer, bytes_of(buffer.row_range(slots.first, slots.count))});
  };
  for (int distance = 1; distance < axis.ranks; ++distance) {
    const int peer = (axis.me + distance) % axis.ranks;
    add(sends, peer, target.gathered, plan_.pivot_slots[axis.me]);
    add(receives, peer, target.gathered, plan_.pivot_slots[peer]);
    if (holds_top()) add(sends, peer, target.displaced, plan_.displaced_slots[peer]);
    if (peer == plan_.top_owner) add(receives, peer, target.displaced, plan_.displaced_slots[axis.me]);
  }
  if (sends.empty() && receives.empty()) return nullptr;
  return attempt_.grid.column->exchange(*attempt_.side.queue, sends, receives);
}

Matrix Swaps::complete(const SwapTarget& target, Kernels& kernels) const {
  if (!holds_top()) kernels.copy_rows(target.displaced, target.rows, ship_displaced_);
  if (attempt_.layout.rows.ranks == 1 || target.gathered.empty()) return target.gathered;
  kernels.copy_rows(target.gathered, target.sorted, sort_pivots_);
  return target.sorted;
}

}  // namespace clusterstress::hpl

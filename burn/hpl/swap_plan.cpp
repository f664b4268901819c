#include "burn/hpl/swap_plan.hpp"

#include <algorithm>
#include <utility>

namespace clusterstress::hpl {
namespace {

// Gives each rank as many slots as it owns of `global_rows`, and calls visit(index, owner, slot) for each.
template <class Visit>
std::vector<SwapPlan::Slots> deal_slots(std::span<const int> global_rows, const Axis& rows, const Visit& visit) {
  std::vector<SwapPlan::Slots> slots(static_cast<std::size_t>(rows.ranks));
  for (const int row : global_rows) ++slots[rows.owner(row)].count;
  Index next = 0;
  for (SwapPlan::Slots& range : slots) {
    range.first = next;
    next += std::exchange(range.count, 0);
  }
  for (int index = 0; index < std::ssize(global_rows); ++index) {
    const int owner = rows.owner(global_rows[index]);
    visit(index, owner, static_cast<int>(slots[owner].first + slots[owner].count++));
  }
  return slots;
}

}  // namespace

std::optional<SwapPlan> plan_swaps(std::span<const int> pivots, Index first, Index n, const Axis& rows) {
  std::vector<int> sorted(pivots.begin(), pivots.end());
  std::sort(sorted.begin(), sorted.end());
  const bool repeats = std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end();
  if (repeats || sorted.front() < first || sorted.back() >= n) return std::nullopt;

  const Index end = first + std::ssize(pivots);
  const std::span<const int> holes(std::lower_bound(sorted.begin(), sorted.end(), end), sorted.end());
  std::vector<int> displaced;
  for (auto row = static_cast<int>(first); row < end; ++row) {
    if (!std::binary_search(sorted.begin(), sorted.end(), row)) displaced.push_back(row);
  }

  SwapPlan plan{.top_owner = rows.owner(first)};
  const auto local = [&](int row) { return static_cast<int>(rows.before(row) - rows.before(first)); };
  plan.pivot_slots = deal_slots(pivots, rows, [&](int index, int owner, int slot) {
    if (owner == rows.me) plan.pack_pivots.push_back({local(pivots[index]), slot});
    plan.sort_pivots.push_back({slot, index});
  });
  plan.displaced_slots = deal_slots(holes, rows, [&](int index, int owner, int slot) {
    if (rows.me == plan.top_owner && owner == rows.me) {
      plan.fill_holes.push_back({local(displaced[index]), local(holes[index])});
    } else if (rows.me == plan.top_owner) {
      plan.ship_displaced.push_back({local(displaced[index]), slot});
    } else if (owner == rows.me) {
      plan.ship_displaced.push_back({slot, local(holes[index])});
    }
  });
  return plan;
}

}  // namespace clusterstress::hpl

#include "burn/hpl/sizing.hpp"

#include <cmath>

#include "burn/hpl/workspace.hpp"

namespace clusterstress::hpl {
namespace {

constexpr Index largest_order = 1'000'000'000;
// However short the time, a smaller problem would test next to nothing.
constexpr Index smallest_timed_order = 64;

// The largest N up to `most` that `suits`, or 0.
template <class Predicate>
Index search(Index most, const Predicate& suits) {
  Index low = 0;
  for (Index high = most; low < high;) {
    const Index middle = high - (high - low) / 2;
    suits(middle) ? low = middle : high = middle - 1;
  }
  return low;
}

}  // namespace

Shape choose_shape(int ranks) {
  auto rows = static_cast<int>(std::sqrt(ranks));
  while (ranks % rows != 0) --rows;
  return {rows, ranks / rows};
}

Index choose_nb(Index n, const Platform& platform) {
  // Wide blocks make the GEMM fast, but the panels, and the imbalance between ranks, grow with them.
  constexpr Index fewest_blocks_per_rank = 24;
  constexpr Index narrowest = 32;
  const Index per_rank = n / std::max(platform.shape.rows, platform.shape.columns);
  Index nb = !platform.on_gpus ? 256 : platform.shape.ranks() > 1 ? 1024 : 2048;
  while (nb > narrowest && per_rank < fewest_blocks_per_rank * nb) nb /= 2;
  return nb;
}

std::size_t bytes_needed(Problem problem, const Platform& platform) {
  return Workspace(Layout(problem, platform.shape, 0), platform.on_gpus, nullptr).size_bytes;
}

Index largest_n(const Platform& platform, std::optional<Index> nb) {
  return search(largest_order, [&](Index n) {
    return bytes_needed({n, nb.value_or(choose_nb(n, platform))}, platform) <= platform.memory_bytes;
  });
}

Seconds predict_time(Problem problem, Shape shape, const Speeds& speeds) {
  constexpr double gemm_efficiency = 0.9;
  constexpr double panel_slowness = 3;          // Beside a GEMM of as many operations.
  constexpr double operations_per_entry = 400;  // What generating twice and checking cost.
  constexpr double exchanges_per_column = 1.3;  // The pivot's, and a share of the leaf's.
  constexpr double exchanges_per_step = 4;
  const auto n = static_cast<double>(problem.n);
  const auto nb = static_cast<double>(std::min(problem.nb, problem.n));
  const double triangle = n * n / 2;

  const double operations = (problem.operations() / gemm_efficiency + operations_per_entry * n * n) / shape.ranks() +
                            panel_slowness * nb * triangle / shape.rows;
  return Seconds(operations / (speeds.gemm_gflops * 1e9)) + exchanges_per_column * n * speeds.column_latency +
         exchanges_per_step * n / nb * (speeds.row_latency + speeds.column_latency) +
         sizeof(double) * triangle / shape.rows * speeds.row_time_per_byte +
         2 * sizeof(double) * triangle / shape.columns * speeds.column_time_per_byte;
}

Choice choose_problem(const Platform& platform, const Speeds& speeds, std::optional<Seconds> time,
                      std::optional<Index> nb) {
  const auto problem_of = [&](Index n) { return Problem{n, nb.value_or(choose_nb(n, platform))}; };
  const Index fitting = largest_n(platform, nb);
  const Index n = search(fitting, [&](Index order) {
    return !time || order <= smallest_timed_order || predict_time(problem_of(order), platform.shape, speeds) <= *time;
  });
  Problem problem = problem_of(n);
  if (n > problem.nb) problem.n -= n % problem.nb;
  return {problem, n < fitting};
}

}  // namespace clusterstress::hpl

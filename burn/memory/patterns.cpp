#include "burn/memory/patterns.hpp"

namespace clusterstress {

void queue_cuda_sweep(Queue& queue, const Sweep& sweep, std::uint64_t* region, std::size_t first, std::size_t last,
                      ErrorTally* tally);
void queue_cuda_triad(Queue& queue, double* a, const double* b, const double* c, std::size_t count);

void queue_sweep([[maybe_unused]] Queue& queue, const Sweep& sweep, std::uint64_t* region, std::size_t first,
                 std::size_t last, ErrorTally* tally) {
  if constexpr (built_with_cuda) {
    if (queue.stream() != nullptr) return queue_cuda_sweep(queue, sweep, region, first, last, tally);
  }
  const auto [expected, next, downwards] = sweep;  // Copies, which the stores below cannot alias.
  Mismatch wrong;
  for (std::size_t i = first; i < last; ++i) {
    const std::size_t at = downwards ? first + last - 1 - i : i;
    if (expected) {
      const std::uint64_t actual = region[at];
      if (actual != expected->word(at)) [[unlikely]] {
        count_wrong(wrong, at, expected->word(at), actual);
      }
    }
    if (next) region[at] = next->word(at);
  }
  tally->add(wrong);
}

void queue_triad([[maybe_unused]] Queue& queue, double* a, const double* b, const double* c, std::size_t count) {
  if constexpr (built_with_cuda) {
    if (queue.stream() != nullptr) return queue_cuda_triad(queue, a, b, c, count);
  }
  for (std::size_t i = 0; i < count; ++i) a[i] = b[i] + triad_factor * c[i];
}

}  // namespace clusterstress

#include "base/narrow.hpp"
#include "burn/memory/patterns.hpp"
#include "topology/device/cuda.hpp"

namespace clusterstress {
namespace {

constexpr std::size_t block_threads = 256;

// Each thread takes two words. Blocks start roughly in the order of their numbers, which gives a sweep its direction.
unsigned blocks_for(std::size_t words) { return narrow<unsigned>(divide_rounding_up(words / 2, block_threads)); }
__device__ std::size_t words_before_mine() { return 2 * (std::size_t{blockIdx.x} * blockDim.x + threadIdx.x); }

__global__ void sweep_words(Sweep sweep, std::uint64_t* region, std::size_t first, std::size_t last,
                            ErrorTally* tally) {
  if (first + words_before_mine() >= last) return;
  const std::size_t at = sweep.downwards ? last - 2 - words_before_mine() : first + words_before_mine();
  auto* const pair = reinterpret_cast<ulonglong2*>(region + at);
  Mismatch wrong;
  if (sweep.expected) {
    const ulonglong2 actual = *pair;
    const ulonglong2 expected{sweep.expected->word(at), sweep.expected->word(at + 1)};
    if (actual.x != expected.x) count_wrong(wrong, at, expected.x, actual.x);
    if (actual.y != expected.y) count_wrong(wrong, at + 1, expected.y, actual.y);
  }
  if (sweep.next) *pair = {sweep.next->word(at), sweep.next->word(at + 1)};
  tally->add(wrong);
}

__global__ void triad(double* a, const double* b, const double* c, std::size_t count) {
  const std::size_t at = words_before_mine();
  if (at >= count) return;
  const double2 addend = *reinterpret_cast<const double2*>(b + at);
  const double2 factor = *reinterpret_cast<const double2*>(c + at);
  *reinterpret_cast<double2*>(a + at) = {addend.x + triad_factor * factor.x, addend.y + triad_factor * factor.y};
}

}  // namespace

void queue_cuda_sweep(Queue& queue, const Sweep& sweep, std::uint64_t* region, std::size_t first, std::size_t last,
                      ErrorTally* tally) {
  sweep_words<<<blocks_for(last - first), block_threads, 0, stream_of(queue)>>>(sweep, region, first, last, tally);
  check_launch("sweep_words");
}

void queue_cuda_triad(Queue& queue, double* a, const double* b, const double* c, std::size_t count) {
  triad<<<blocks_for(count), block_threads, 0, stream_of(queue)>>>(a, b, c, count);
  check_launch("triad");
}

}  // namespace clusterstress

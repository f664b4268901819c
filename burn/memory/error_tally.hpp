#pragma once

#include <array>
#include <cstdint>

#include "base/build.hpp"
#include "base/mismatch.hpp"

namespace clusterstress {

// A Mismatch that all threads of a kernel can add to at once. Zeroed memory is an empty tally.
//
// The values are kept as they were read, since a fault in passing would be gone at a second look. They are cut into
// 16-bit pieces, each under the complement of its 48-bit position, so that the largest entry in every place belongs
// to the first wrong element and no lock is needed.
class ErrorTally {
 public:
  HOST_AND_DEVICE void add(const Mismatch& wrong) {
    if (wrong.count == 0) return;
    for (int i = 0; i < 4; ++i) {
      keep_larger(expected_[i], ~wrong.position << 16 | (wrong.expected >> (16 * i) & 0xFFFF));
      keep_larger(actual_[i], ~wrong.position << 16 | (wrong.actual >> (16 * i) & 0xFFFF));
    }
#ifdef __CUDA_ARCH__
    atomicAdd(&count_, wrong.count);
#else
    count_ += wrong.count;
#endif
  }

  Mismatch total() const {
    if (count_ == 0) return {};
    Mismatch wrong{.count = count_, .position = ~expected_[0] >> 16};
    for (int i = 0; i < 4; ++i) {
      wrong.expected |= (expected_[i] & 0xFFFF) << (16 * i);
      wrong.actual |= (actual_[i] & 0xFFFF) << (16 * i);
    }
    return wrong;
  }

 private:
  using Word = unsigned long long;

  HOST_AND_DEVICE static void keep_larger(Word& kept, Word offered) {
#ifdef __CUDA_ARCH__
    atomicMax(&kept, offered);
#else
    if (offered > kept) kept = offered;
#endif
  }

  Word count_ = 0;
  std::array<Word, 4> expected_{};
  std::array<Word, 4> actual_{};
};

// Counts one wrong element in a thread's own Mismatch, whatever the order in which the thread meets them.
HOST_AND_DEVICE inline void count_wrong(Mismatch& wrong, std::uint64_t position, std::uint64_t expected,
                                        std::uint64_t actual) {
  if (wrong.count == 0 || position < wrong.position) wrong = {wrong.count, position, expected, actual};
  ++wrong.count;
}

}  // namespace clusterstress

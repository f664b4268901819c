#pragma once

#include <cstdint>

namespace clusterstress {

// How some data differs from what it should be. The position and the values are those of the first wrong element.
struct Mismatch {
  std::uint64_t count = 0;
  std::uint64_t position = 0;
  std::uint64_t expected = 0;
  std::uint64_t actual = 0;

  explicit operator bool() const { return count != 0; }
  std::uint64_t flipped_bits() const { return expected ^ actual; }

  // Adds errors that were found after these.
  Mismatch& operator+=(const Mismatch& later) {
    const std::uint64_t total = count + later.count;
    if (count == 0) *this = later;
    count = total;
    return *this;
  }
};

}  // namespace clusterstress

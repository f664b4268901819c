#pragma once

#include <cstdint>

#include "base/build.hpp"

namespace clusterstress {

// Word `index` of the stream that `seed` names (SplitMix64). Any thread on any device can compute any word, so test
// data never has to be stored or sent in order to be checked.
HOST_AND_DEVICE constexpr std::uint64_t random_word(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t word = seed + (index + 1) * 0x9E3779B97F4A7C15ULL;
  word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9ULL;
  word = (word ^ (word >> 27)) * 0x94D049BB133111EBULL;
  return word ^ (word >> 31);
}

}  // namespace clusterstress

#pragma once

#include <cstdint>
#include <cstring>
#include <optional>

#include "base/random.hpp"
#include "burn/memory/error_tally.hpp"
#include "topology/device/device.hpp"

namespace clusterstress {

inline constexpr double triad_factor = 3;

// The contents of a region, as a function of each 64-bit word's position in it.
struct Pattern {
  enum class Kind {
    address,   // `seed` is the region's address, and each word holds its own.
    constant,  // Each word holds `seed`.
    random,
    numbers,  // Doubles with whole values of 48 bits, on which a triad is exact.
    triad,    // The numbers of `seed`, plus triad_factor times those of ~seed.
  };

  Kind kind = Kind::constant;
  std::uint64_t seed = 0;
  std::uint64_t inversion = 0;
  std::uint64_t start = 0;  // The position of the pattern's first word.

  Pattern inverted() const { return {kind, seed, ~inversion, start}; }

  HOST_AND_DEVICE std::uint64_t word(std::uint64_t position) const {
    position -= start;
    switch (kind) {
      case Kind::address: return inversion ^ (seed + position * sizeof seed);
      case Kind::constant: return inversion ^ seed;
      case Kind::random: return inversion ^ random_word(seed, position);
      default: break;
    }
    const std::uint64_t addend = kind == Kind::triad ? random_word(~seed, position) >> 16 : 0;
    const double number =
        static_cast<double>(random_word(seed, position) >> 16) + triad_factor * static_cast<double>(addend);
    std::uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return bits;
  }
};

// One pass over a region. Each word is compared, if a pattern is expected, and at once overwritten, if one is next.
struct Sweep {
  std::optional<Pattern> expected;
  std::optional<Pattern> next;
  bool downwards = false;
};

// Queues a sweep over words `first` to `last`, which are even, of a region on the queue's device.
void queue_sweep(Queue& queue, const Sweep& sweep, std::uint64_t* region, std::size_t first, std::size_t last,
                 ErrorTally* tally);

// Queues a[i] = b[i] + triad_factor * c[i], for an even `count`.
void queue_triad(Queue& queue, double* a, const double* b, const double* c, std::size_t count);

}  // namespace clusterstress

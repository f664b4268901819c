#pragma once

// netlib's matrix: one linear congruential stream, which runs down the columns of [A | b].

#include <cstdint>

#include "burn/hpl/matrix.hpp"

namespace clusterstress::hpl {

// Some steps of the stream, composed into one map.
struct Jump {
  std::uint64_t factor = 1;
  std::uint64_t addend = 0;

  HOST_AND_DEVICE constexpr std::uint64_t operator()(std::uint64_t state) const { return factor * state + addend; }
  HOST_AND_DEVICE constexpr Jump then(Jump next) const { return {next.factor * factor, next(addend)}; }
};

HOST_AND_DEVICE constexpr Jump jump_over(std::uint64_t steps) {
  Jump total;
  for (Jump power{6364136223846793005ULL, 1}; steps != 0; steps /= 2, power = power.then(power)) {
    if (steps % 2 != 0) total = total.then(power);
  }
  return total;
}

HOST_AND_DEVICE constexpr std::uint64_t state_at(Index row, Index column, Index n) {
  constexpr std::uint64_t seed = 100;
  return jump_over(static_cast<std::uint64_t>(1 + row + column * n))(seed);
}

// Converting in halves rounds just as converting all 64 bits does, and needs no branch on the top one.
HOST_AND_DEVICE constexpr double to_entry(std::uint64_t state) {
  return 0.5 - (static_cast<std::uint32_t>(state >> 32) * 0x1p-32 + static_cast<std::uint32_t>(state) * 0x1p-64);
}

}  // namespace clusterstress::hpl

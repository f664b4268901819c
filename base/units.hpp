#pragma once

#include <chrono>
#include <cstddef>

namespace clusterstress {

using Seconds = std::chrono::duration<double>;

inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;
inline constexpr std::size_t GiB = 1024 * MiB;

// Bytes to GB/s, and operations to GFLOP/s: both count in 10^9.
constexpr double billions_per_second(double amount, Seconds time) { return amount / time.count() / 1e9; }

template <class Integer>
constexpr Integer divide_rounding_up(Integer amount, Integer step) {
  return (amount + step - 1) / step;
}

class Stopwatch {
 public:
  Seconds elapsed() const { return std::chrono::steady_clock::now() - start_; }
  void restart() { start_ = std::chrono::steady_clock::now(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace clusterstress

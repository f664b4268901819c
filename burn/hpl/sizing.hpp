#pragma once

// Chooses the grid, N and NB. Pure.

#include <optional>

#include "burn/hpl/layout.hpp"

namespace clusterstress::hpl {

// What a grid was measured to do, by its slowest rank.
struct Speeds {
  double gemm_gflops = 0;
  Seconds row_latency{};
  Seconds column_latency{};
  Seconds row_time_per_byte{};
  Seconds column_time_per_byte{};
};

struct Platform {
  Shape shape;
  bool on_gpus = false;
  std::size_t memory_bytes = 0;  // What each rank may use.
};

struct Choice {
  Problem problem;  // N is 0 if nothing fits.
  bool time_limited = false;
};

// As square as the count allows, with P <= Q.
Shape choose_shape(int ranks);
Index choose_nb(Index n, const Platform& platform);

// On the rank that needs most.
std::size_t bytes_needed(Problem problem, const Platform& platform);
// The largest N that fits, or 0. Without `nb`, each N has the block size that choose_nb() gives it.
Index largest_n(const Platform& platform, std::optional<Index> nb);

// Errs on the long side: it counts nothing as hidden, and includes generating and checking the matrix.
Seconds predict_time(Problem problem, Shape shape, const Speeds& speeds);

// The largest problem that fits the memory, and the time if there is one.
Choice choose_problem(const Platform& platform, const Speeds& speeds, std::optional<Seconds> time,
                      std::optional<Index> nb);

}  // namespace clusterstress::hpl

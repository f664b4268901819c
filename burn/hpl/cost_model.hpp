#pragma once

// How long a solve takes, step by step. Pure. docs/performance.md compares it with measured runs.

#include "burn/hpl/layout.hpp"

namespace clusterstress::hpl {

// NCCL would take up to 32 from the update. These few carry more than an adapter does, and all that a solve needs.
inline constexpr int nccl_multiprocessors = 8;

// What a grid does, by its slowest rank.
struct Speeds {
  double gemm_gflops = 0;
  Seconds row_latency{};
  Seconds column_latency{};
  Seconds row_time_per_byte{};
  Seconds column_time_per_byte{};
  Seconds pivot{};       // For one column of a short leaf, with the agreement of the grid column.
  Seconds entry_copy{};  // To read and write one entry in the device's memory.
  bool on_gpus = false;
};

// Of eight H100s to a host with NVLink, joined by 400 Gb/s for each; or of ranks with eight cores, joined by 100 Gb/s.
// A grid column lies on neighbouring ranks.
Speeds typical_speeds(Shape shape, int hosts, bool on_gpus);

// The time that the score counts.
Seconds model_time(Problem problem, Shape shape, const Speeds& speeds);

// Errs on the long side: it counts nothing as hidden, and includes generating and checking the matrix.
Seconds predict_time(Problem problem, Shape shape, const Speeds& speeds);

}  // namespace clusterstress::hpl

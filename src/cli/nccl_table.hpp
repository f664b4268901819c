#pragma once

#include <vector>

#include "collectives/sweep/pacing.hpp"
#include "collectives/sweep/trial.hpp"
#include "src/run/check.hpp"

namespace clusterstress {

// Whose time a row shows, by nccl-tests' numbers.
enum class Averaging { first_rank, mean, fastest, slowest };

// What nccl-tests' flags ask for, with its defaults.
struct NcclTable {
  Arguments arguments;
  Operation operation = Operation::all_reduce;
  std::size_t smallest_bytes = 32 * MiB;
  std::size_t largest_bytes = 32 * MiB;
  std::size_t step_bytes = MiB;
  std::size_t step_factor = 1;  // Above 1, it replaces step_bytes.
  bool shrinks_to_fit = false;

  std::vector<ElementType> types{ElementType::fp32};
  std::vector<Reduction> reductions{Reduction::sum};
  std::optional<int> root = 0;  // Nothing for each rank in turn.
  Registration registration = Registration::none;

  int iterations = 20;
  int warm_ups = 1;
  int checks = 1;
  int cycles = 1;  // 0 for no end.
  Pacing pacing;

  int gpus = 1;
  int threads = 1;
  bool starts_in_parallel = false;
  bool needs_gpu_for_each_rank = false;
  int colour = 0;  // This rank's. Those of one colour form a communicator.

  Averaging averaging = Averaging::mean;
  std::string json_path;
  std::optional<double> least_bus_bandwidth;  // For the mean of all rows, in GB/s.

  int gpus_of_a_launch() const { return gpus * threads; }
  // Nothing unless a least rate was given. nccl-tests allows a tenth less.
  std::optional<bool> is_fast_enough(double mean_bus_bandwidth) const {
    return least_bus_bandwidth ? std::optional(mean_bus_bandwidth >= 0.9 * *least_bus_bandwidth) : std::nullopt;
  }
};

// A stand-in for the collectives check that runs one sweep over all ranks, and prints each row as it is measured.
Check nccl_table_check(const NcclTable& table);

}  // namespace clusterstress

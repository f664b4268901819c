#pragma once

#include <string>
#include <vector>

#include "src/records/evidence.hpp"

namespace clusterstress {

// Rates that were measured in the same way on the same kind of hardware, so that they can be set side by side.
struct LikeRates {
  std::string check;
  std::string metric;
  std::string unit;
  std::string hardware;  // A rank's gpu_class or cpu_class.
  bool on_gpu = false;
  Fields conditions;  // The labels that say how it was measured, without those that say where.
  double size = 0;    // The median message size or matrix order; 0 without one.
  // Of a sweep over sizes, only each rank's largest. They point into the evidence.
  std::vector<const Measurement*> members;

  // Such as "gemm rate fp64" or "all_reduce nccl".
  std::string title() const;
  double median_rate() const;
};

enum class Ports { together, apart };

// Every rate and latency, in the order in which the checks ran.
std::vector<LikeRates> group_like_rates(const Evidence& evidence, Ports ports);

bool is_rate(std::string_view unit);
bool is_latency(std::string_view unit);

// The part that a measurement is about, as findings name it.
std::string component_of(const Measurement& measurement, const Evidence& evidence);

// False where other ranks ran on the same GPU or cores.
bool speed_counts(const Measurement& measurement, const Evidence& evidence);

}  // namespace clusterstress

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/reading.hpp"
#include "base/units.hpp"

namespace clusterstress {

// Counts one perf event in user space, over this process's threads and those that they start later.
class ProcessCounter {
 public:
  // As in perf_event_open(2).
  ProcessCounter(std::uint32_t type, std::uint64_t config);
  ~ProcessCounter();
  ProcessCounter(const ProcessCounter&) = delete;
  ProcessCounter& operator=(const ProcessCounter&) = delete;

  Reading<double> total() const;

 private:
  void close_all();

  std::vector<int> files_;
  std::string problem_;
};

struct CorePace {
  double clock_mhz = 0;  // While a core runs this process's code.
  double instructions_per_cycle = 0;
};

// How this process's cores have run since it was made.
class PaceMeter {
 public:
  PaceMeter();

  Reading<CorePace> pace() const;

 private:
  ProcessCounter cycles_;
  ProcessCounter instructions_;
  Seconds user_time_at_start_;
};

}  // namespace clusterstress

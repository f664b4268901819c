#pragma once

#include <functional>
#include <string>
#include <vector>

#include "src/checks/check.hpp"
#include "src/verdict/report.hpp"

namespace clusterstress {

// The acceptance run, or one of the commands that put a familiar face on a check.
struct Job {
  Options options;
  std::vector<Check> checks;
  // Prints the result, on rank 0. It is also called, from the watchdog's thread, for a run that is cut short.
  // `folder` is empty if there is none.
  std::function<void(const Report& report, const std::string& folder)> present;
  // A front end shows no progress, writes files only under --output, and does not hold untested hosts against the run.
  bool is_front_end = false;
};

// Collective over all that the launcher started. Starts and ends MPI, and returns the exit status.
int run_job(const Job& job);

}  // namespace clusterstress

#pragma once

#include <string>
#include <vector>

#include "src/records/fields.hpp"

namespace clusterstress {

// What was asked for. Every journal starts with it, as a fact of kind "run".
struct RunInfo {
  std::string id;
  std::string started;  // In UTC: "2026-03-14T09:26:53Z".
  std::string version;
  std::string command_line;
  std::string profile;
  int ranks = 0;
  std::vector<std::string> checks;
  std::vector<std::string> named_checks;  // By --checks: skipping one of these makes the run incomplete.
  std::string expected_hosts;             // In Slurm's notation.
  std::string ports;                      // As given to --ports.
  std::string drill;                      // The faults that --inject planted.
  bool shared_gpus = false;
  bool front_end = false;  // One of the hpl, burn and nccl commands, which test what they are given and no more.
  std::uint64_t seed = 0;
  double stall_timeout_s = 0;
};

Fields to_fields(const RunInfo& run);
RunInfo to_run_info(const Fields& fields);

}  // namespace clusterstress

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "src/records/run_plan.hpp"
#include "src/verdict/contract.hpp"
#include "src/verdict/parts_list.hpp"
#include "src/verdict/run_rates.hpp"

namespace clusterstress {

// What one run showed of one host.
struct HostOutcome {
  std::string host;
  bool took_part = false;
  bool passed = false;         // As for passed.txt.
  std::string why_not_passed;  // Unless a finding names it.
  std::set<std::string> passed_checks;
  std::set<std::string> unfinished_checks;
  std::size_t gpus = 0;  // Those that had a rank to themselves.
  NodeIdentity identity;
  std::set<std::string> full_names;  // Several if other nodes have the same short name.
};

// A run's judgement without its records, so that many runs can be held at once.
struct RunOutcome {
  std::string folder;
  RunInfo run;
  RunPlan plan;  // With the time that a soak really lasted.
  double seconds = 0;
  bool has_baseline = false;
  bool has_every_check = true;
  std::set<std::string> network_checks;

  // By short name, since one run may know a host by that and another by its full one.
  std::map<std::string, HostOutcome> hosts;
  std::size_t hosts_with_ranks = 0;
  std::vector<Finding> findings;  // Failures, faults of the set-up, and what was waived.
  std::vector<ContractItem> contract;
  RunRates rates;
  std::vector<std::string> not_tested;
};

RunOutcome outcome_of(std::string folder, const Report& report, RunPlan plan);

}  // namespace clusterstress

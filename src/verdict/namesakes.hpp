#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "src/verdict/run_outcome.hpp"

namespace clusterstress {

// Nodes whose names differ only after the first dot, such as gpu1.rack1 and gpu1.rack2. The sign-off has one history
// for them, so the pass of one could be taken for the other's repair.
class Namesakes {
 public:
  // Two names are of two nodes only if one list or one run has both. Otherwise a node may have changed its domain.
  Namesakes(const std::vector<std::string>& expected_hosts, const std::vector<RunOutcome>& runs);

  // Why `run` cannot pass the nodes of this short name, or nothing.
  std::string objection_to(const std::string& short_name, const RunOutcome& run) const;

 private:
  void note(const std::string& short_name, const std::set<std::string>& full_names);

  std::map<std::string, std::set<std::string>> by_short_name_;
};

}  // namespace clusterstress

#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "src/records/rank_info.hpp"
#include "src/records/record.hpp"
#include "src/records/run_info.hpp"

namespace clusterstress {

// All that a run recorded, sorted for the judges. A run may have been cut short and a journal may be damaged, so any
// record, and any field of one, may be missing.
class Evidence {
 public:
  template <class T>
  using ByName = std::map<std::string, T, std::less<>>;
  using Measurements = std::deque<Measurement>;
  using Facts = std::deque<Fact>;

  void add(Record record);

  const RunInfo& run() const { return run_; }
  // The ranks that got as far as placement.
  const std::map<int, RankInfo>& ranks() const { return ranks_; }
  // An empty RankInfo for one that did not.
  const RankInfo& rank(int number) const;

  // Each rank's are in the order in which it made them.
  const Measurements& measurements(std::string_view check, std::string_view metric) const;
  const Facts& facts(std::string_view kind) const;

  // By check, then by metric.
  const ByName<ByName<Measurements>>& all_measurements() const { return measurements_; }
  const ByName<Facts>& all_facts() const { return facts_; }

  int cycles() const { return cycles_; }
  // One pass of a soak, with the placement and health records that all passes share.
  Evidence of_cycle(int cycle) const;
  // Drops a later pass's records, but for rank 0's account of the checks, so that a long soak's memory stays flat.
  void forget_cycle(int cycle);

 private:
  RunInfo run_;
  std::map<int, RankInfo> ranks_;
  ByName<ByName<Measurements>> measurements_;
  ByName<Facts> facts_;
  int cycles_ = 1;
};

}  // namespace clusterstress

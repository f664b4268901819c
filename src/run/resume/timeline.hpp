#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "src/records/job_records.hpp"
#include "src/run/resume/attempts.hpp"
#include "src/run/resume/resume_point.hpp"
#include "src/verdict/rulebook.hpp"

namespace clusterstress {

// A run's attempts, laid end to end. Each counts its ranks, cycles and seconds from zero, and this translates them into
// the whole run's. Attempts are known by their place, from 0.
class Timeline {
 public:
  // One check in one cycle of the whole run, or the placement.
  using Step = std::pair<std::string, int>;

  // The attempt that speaks for a step: the first that brought it to an end, or else the last that began it.
  struct Turn {
    std::size_t attempt = 0;
    CheckState state = CheckState::started;
  };

  Timeline(const Attempts& attempts, const Rulebook& rulebook);

  const std::map<Step, Turn>& turns() const { return turns_; }
  // Every rank of any attempt, by its number in the whole run. That is its number in the first attempt, if it had one.
  const std::map<int, RankInfo>& ranks() const { return ranks_; }
  const std::set<std::string>& hosts_in(std::size_t attempt) const { return parts_.at(attempt).hosts; }
  // The hosts with a rank that is in ranks(), but not in this attempt.
  std::set<std::string> hosts_lacking_ranks_in(std::size_t attempt) const;

  // Nothing for a later attempt's rank that did not get as far as placement.
  std::optional<int> rank_in_run(std::size_t attempt, int rank) const;
  // Gives a record the whole run's rank, cycle and time. False if its rank has no number there.
  bool move_into_run(std::size_t attempt, PackedRecord& record) const;
  double start_of(std::size_t attempt) const { return parts_.at(attempt).start_s; }

  bool applies_load(std::string_view check) const { return !contains(rulebook_.phases_run_once(), check); }
  // For the attempt that would come next.
  ResumePoint resume_point() const;

 private:
  struct Part {
    int first_cycle = 0;
    double start_s = 0;
    std::map<int, int> rank_numbers;
    std::set<std::string> hosts;
  };
  // What a rank is known by when its number changes: its host, and its GPU or else its place on that host.
  using Seat = std::tuple<std::string, std::string, int>;

  void add_ranks(const Evidence& attempt);
  void add_steps(const Evidence& attempt);
  int cycle_in_run(std::size_t attempt, std::string_view check, int cycle) const;

  const Rulebook& rulebook_;
  std::vector<Part> parts_;
  std::map<Step, Turn> turns_;
  std::map<Seat, int> seats_;
  std::map<int, RankInfo> ranks_;
  int next_rank_number_;
  ResumePoint reached_;
};

}  // namespace clusterstress

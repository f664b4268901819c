#include "src/run/resume/joined_evidence.hpp"

#include "base/host_list.hpp"
#include "src/records/attempt_records.hpp"
#include "src/records/run_plan.hpp"

namespace clusterstress {
namespace {

// Ranks that never got as far as placement have no place among the run's. Their hosts must still be accounted for.
RunInfo description_of_whole_run(const Attempts& attempts, const Timeline& timeline) {
  RunInfo run = attempts.front()->run();
  if (attempts.front()->has<CheckProgress>()) return run;
  run.ranks = static_cast<int>(timeline.ranks().size());
  if (!run.expected_hosts.empty()) return run;
  std::vector<std::string> hosts;
  for (const auto& [kind, facts] : attempts.front()->all_facts()) {
    for (const PackedRecord& fact : facts) {
      if (!fact.host.empty()) hosts.emplace_back(fact.host);
    }
  }
  run.expected_hosts = compress_host_list(std::move(hosts));
  return run;
}

// Whether the whole run shows a record that `attempt` made. Its origin is already in the run's terms.
bool belongs_to_run(const PackedRecord& record, std::string_view kind, std::size_t attempt, const Timeline& timeline) {
  if (kind == RunEnded::kind || kind == SiteFileCopy::kind || kind == RunPlan::kind) return true;
  const auto turn = timeline.turns().find({std::string(record.check), record.cycle});
  if (turn == timeline.turns().end()) return false;
  const std::size_t speaker = turn->second.attempt;
  if (speaker <= attempt) return speaker == attempt;
  // A rank that finished its part of a check that never ended has not been through that check.
  const bool claims_progress = kind == RankFinished::kind || kind == CheckProgress::kind;
  return !claims_progress && !timeline.hosts_in(speaker).contains(std::string(record.host));
}

}  // namespace

std::shared_ptr<const Evidence> join_evidence(const Attempts& attempts, const Timeline& timeline) {
  const auto whole = std::make_shared<Evidence>();
  whole->add({placement_phase}, description_of_whole_run(attempts, timeline));
  for (const auto& [number, rank] : timeline.ranks()) whole->add({placement_phase, rank.host, number}, rank);
  for (std::size_t attempt = 0; attempt < attempts.size(); ++attempt) {
    const Origin start{.check = placement_phase, .time_s = timeline.start_of(attempt)};
    if (attempt > 0) whole->add(start, Resumed{timeline.hosts_in(attempt).size()});
    whole->add_edited(*attempts[attempt], [&](std::string_view kind, PackedRecord& record) {
      return timeline.move_into_run(attempt, record) && belongs_to_run(record, kind, attempt, timeline);
    });
  }
  return whole;
}

std::shared_ptr<const Evidence> read_joined_evidence(const std::string& folder, const Rulebook& rulebook) {
  const Attempts attempts = read_attempts(folder);
  return attempts.size() == 1 ? attempts.front() : join_evidence(attempts, Timeline(attempts, rulebook));
}

}  // namespace clusterstress

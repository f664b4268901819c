#include "src/run/resume/timeline.hpp"

#include <algorithm>

#include "base/host_list.hpp"

namespace clusterstress {

Timeline::Timeline(const Attempts& attempts, const Rulebook& rulebook)
    : rulebook_(rulebook), next_rank_number_(attempts.front()->run().ranks) {
  reached_.nodes = expand_host_list(attempts.front()->run().expected_hosts).size();
  double elapsed_s = 0;
  for (const auto& attempt : attempts) {
    parts_.push_back({.first_cycle = reached_.cycle, .start_s = elapsed_s});
    add_ranks(*attempt);
    add_steps(*attempt);
    elapsed_s += attempt->seconds();
  }
}

void Timeline::add_ranks(const Evidence& attempt) {
  Part& part = parts_.back();
  for (const auto& [number, rank] : attempt.ranks()) {
    const bool has_own_gpu = rank.gpu && rank.gpu_sharers <= 1;
    const auto [seat, is_new] =
        seats_.try_emplace({rank.host, rank.gpu ? rank.gpu->uuid : "", has_own_gpu ? -1 : rank.local_rank}, number);
    if (is_new && parts_.size() > 1) seat->second = next_rank_number_++;
    const int in_run = parts_.size() > 1 ? seat->second : number;
    ranks_.try_emplace(in_run, rank).first->second.rank = in_run;
    part.rank_numbers[number] = in_run;
    part.hosts.insert(rank.host);
  }
  reached_.nodes = std::max(reached_.nodes, part.hosts.size());
}

void Timeline::add_steps(const Evidence& attempt) {
  const std::size_t place = parts_.size() - 1;
  const auto note = [&](Step step, CheckState state) {
    Turn& turn = turns_[std::move(step)];
    if (turn.state == CheckState::started) turn = {place, state};
  };
  note({placement_phase, 0}, attempt.has<CheckProgress>() ? CheckState::ended : CheckState::started);
  double tested_s = 0;
  for (const Recorded<CheckProgress>& progress : attempt.all<CheckProgress>()) {
    const int cycle = cycle_in_run(place, progress.origin.check, progress.origin.cycle);
    note({progress.origin.check, cycle}, progress.state);
    reached_.cycle = std::max(reached_.cycle, cycle);
    if (progress.state == CheckState::ended && applies_load(progress.origin.check)) tested_s = progress.origin.time_s;
  }
  reached_.tested_s += tested_s;
}

int Timeline::cycle_in_run(std::size_t attempt, std::string_view check, int cycle) const {
  return applies_load(check) ? parts_.at(attempt).first_cycle + cycle : 0;
}

std::set<std::string> Timeline::hosts_lacking_ranks_in(std::size_t attempt) const {
  std::set<int> present;
  for (const auto& [own, in_run] : parts_.at(attempt).rank_numbers) present.insert(in_run);
  std::set<std::string> hosts;
  for (const auto& [number, rank] : ranks_) {
    if (!present.contains(number)) hosts.insert(rank.host);
  }
  return hosts;
}

std::optional<int> Timeline::rank_in_run(std::size_t attempt, int rank) const {
  if (attempt == 0) return rank;
  const std::map<int, int>& numbers = parts_.at(attempt).rank_numbers;
  const auto found = numbers.find(rank);
  return found == numbers.end() ? std::nullopt : std::optional(found->second);
}

bool Timeline::move_into_run(std::size_t attempt, PackedRecord& record) const {
  const std::optional<int> rank = rank_in_run(attempt, record.rank);
  if (!rank) return false;
  record.rank = *rank;
  record.cycle = cycle_in_run(attempt, record.check, record.cycle);
  record.time_s += start_of(attempt);
  return true;
}

ResumePoint Timeline::resume_point() const {
  ResumePoint point = reached_;
  for (const auto& [step, turn] : turns_) {
    const auto& [check, cycle] = step;
    if (cycle == point.cycle && applies_load(check) && turn.state != CheckState::started) point.done.push_back(check);
  }
  return point;
}

}  // namespace clusterstress

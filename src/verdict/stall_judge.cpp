// Who stopped a run that did not end by itself.
//
// A watchdog that sees a stall records what it knows about each rank. A rank that is killed records nothing, so it is
// recognised by the other ranks recording the signal with which the launcher then stops them.
// These findings name no component, since a rank's GPU, cores, memory and kernel can each stop it.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "src/records/deadlines.hpp"
#include "src/records/job_records.hpp"
#include "src/records/watchdog_records.hpp"
#include "src/verdict/general_judges.hpp"

namespace clusterstress {
namespace {

constexpr FindingKind stalled{"rank.stalled", Severity::fail,
                              "A rank froze, or a call of its own never returned. The others only waited for it.",
                              "Drain the node, look in its kernel log, reboot it and test it again."};
constexpr FindingKind lost{
    "rank.lost", Severity::fail, "A rank's process died without leaving a record, while the others kept running.",
    "Drain the node, and look in its kernel log for a crash, an Xid or the out-of-memory killer."};
constexpr FindingKind cut_off{"rank.cut_off", Severity::fail,
                              "A host's ranks were alive, but their MPI messages no longer arrived.",
                              "Drain the node, and check the port, cable and switch that carry MPI's traffic."};
constexpr FindingKind unlocated{"rank.stall_not_located", Severity::fail,
                                "All progress stopped, and the evidence does not single out a node.",
                                "Drain nothing yet. Run --checks health,links, and then each half of the nodes alone."};

struct Suspect {
  Origin origin;
  RankActivity activity;
};

class StallDiagnosis {
 public:
  StallDiagnosis(const Evidence& evidence, const Recorded<Stall>& stall)
      : evidence_(evidence),
        stall_(stall.origin),
        witness_activity_(stall.activity),
        deadlines_(Seconds(evidence.run().stall_timeout_s), evidence.run().ranks) {
    for (const auto& heartbeat : evidence.all<Heartbeat>()) heartbeats_[heartbeat.origin.rank] = &heartbeat;
    for (const auto& stop : evidence.all<RankStopped>()) {
      if (stop.origin.time_s < stall_.time_s) told_to_stop_ = true;
    }
    for (const auto& account : evidence.all<RankAtStall>()) {
      if (account.origin.rank == stall_.rank) classify(with_collected_heartbeat(account));
    }
  }

  void conclude(Findings& findings) const {
    if (told_to_stop_) return;
    const std::vector<Suspect>& suspects = stopped_.empty() ? unheard_ : stopped_;
    const std::set<std::string> hosts = hosts_of(suspects);
    if (hears_no_other_host()) {
      std::set<std::string> others = hosts_of(unheard_);
      others.insert(hosts.begin(), hosts.end());
      if (others.size() > 1) return blame_cut_off(stall_.host, findings);
      if (stopped_.empty()) {
        return give_up(fmt::format("{} and {} no longer hear each other; with two hosts, the ends cannot be told apart",
                                   stall_.host, *others.begin()),
                       findings);
      }
    }
    const bool is_most_of_the_job = hosts.size() > 1 && 2 * static_cast<int>(suspects.size()) > evidence_.run().ranks;
    if (suspects.empty() || is_most_of_the_job || (stopped_.empty() && hosts.contains(stall_.host))) {
      return give_up(fmt::format("no rank made progress for {:.0f} s; rank {} was in {}", deadlines_.stall, stall_.rank,
                                 witness_activity_.what),
                     findings);
    }
    for (const Suspect& suspect : stopped_) blame_stalled(suspect, findings);
    if (!stopped_.empty()) return;
    for (const std::string& host : hosts) blame_cut_off(host, findings);
  }

 private:
  static std::set<std::string> hosts_of(const std::vector<Suspect>& suspects) {
    std::set<std::string> hosts;
    for (const Suspect& suspect : suspects) hosts.insert(suspect.origin.host);
    return hosts;
  }

  // A witness that is cut off finds every other host silent, and may have lost sight of their heartbeats too.
  bool hears_no_other_host() const {
    std::set<std::string> silent = hosts_of(stopped_);
    silent.merge(hosts_of(unheard_));
    const auto fits = [&](const auto& rank) {
      return silent.contains(rank.second.host) != (rank.second.host == stall_.host);
    };
    return !any_stuck_ && !silent.empty() && !evidence_.ranks().empty() &&
           std::all_of(evidence_.ranks().begin(), evidence_.ranks().end(), fits);
  }

  // A heartbeat on another host's own disk can be read only once the journals have been collected.
  RankAtStall with_collected_heartbeat(RankAtStall account) const {
    const auto found = heartbeats_.find(account.rank);
    if (account.age || found == heartbeats_.end()) return account;
    const Recorded<Heartbeat>& last = *found->second;
    const bool ran_on = last.activity.deaf_s > deadlines_.stall / 2;
    if (ran_on || stall_.time_s - last.origin.time_s > deadlines_.heartbeat_stale()) account.last = last;
    if (ran_on) account.age = HeartbeatAge::fresh;
    if (last.origin.time_s > stall_.time_s) account.last.signal = 0;
    return account;
  }

  void classify(const RankAtStall& account) {
    const RankActivity& activity = account.last.activity;
    Suspect suspect{stall_, activity};
    suspect.origin.rank = account.rank;
    suspect.origin.host = account.host.empty() ? evidence_.rank(account.rank).host : account.host;
    told_to_stop_ = told_to_stop_ || account.last.signal != 0;
    if (suspect.origin.host.empty()) return;

    const bool is_fresh = account.age == HeartbeatAge::fresh;
    const bool stuck = activity.working && activity.quiet_s >= deadlines_.stall - (is_fresh ? deadlines_.beat : 0);
    const bool proved_stopped = stuck || account.age == HeartbeatAge::stale;
    any_stuck_ = any_stuck_ || stuck;
    if (proved_stopped || (!is_fresh && account.silent_s >= deadlines_.stall - deadlines_.beat)) {
      stopped_.push_back(std::move(suspect));
    } else if (is_fresh && account.silent_s > deadlines_.stall / 2 && activity.deaf_s < deadlines_.stall / 2) {
      unheard_.push_back(std::move(suspect));
    }
  }

  void blame_stalled(const Suspect& suspect, Findings& findings) const {
    const RankActivity& activity = suspect.activity;
    const bool in_a_call = activity.working && activity.quiet_s > deadlines_.stall / 2;
    Finding& finding = findings.blame(
        stalled, suspect.origin, "",
        in_a_call ? fmt::format("rank {} never came back from {}", suspect.origin.rank, activity.what)
                  : fmt::format("rank {} stopped answering; it was last in {}", suspect.origin.rank, activity.what));
    finding.expected = fmt::format("progress within {:.0f} s", deadlines_.stall);
  }

  void blame_cut_off(const std::string& host, Findings& findings) const {
    Finding& finding = findings.raise(cut_off, stall_.check, {host}, "", "no message gets through from its ranks");
    finding.first_seen_s = stall_.time_s;
    for (const auto& [number, rank] : evidence_.ranks()) {
      if (rank.host == host) finding.ranks.push_back(number);
    }
  }

  void give_up(std::string message, Findings& findings) const {
    findings.raise(unlocated, stall_.check, {}, "", std::move(message)).first_seen_s = stall_.time_s;
  }

  const Evidence& evidence_;
  const Origin& stall_;
  const RankActivity& witness_activity_;
  Deadlines deadlines_;
  std::map<int, const Recorded<Heartbeat>*> heartbeats_;
  std::vector<Suspect> stopped_;
  std::vector<Suspect> unheard_;  // Alive and polling, yet silent.
  bool any_stuck_ = false;
  bool told_to_stop_ = false;
};

void find_lost_ranks(const Evidence& evidence, const Origin& first_stop, Findings& findings) {
  std::set<int> accounted_for;
  for (const auto& stop : evidence.all<RankStopped>()) accounted_for.insert(stop.origin.rank);
  // On a full disk, a heartbeat can still be overwritten when a journal can no longer grow.
  for (const auto& heartbeat : evidence.all<Heartbeat>()) {
    if (heartbeat.signal != 0) accounted_for.insert(heartbeat.origin.rank);
  }
  std::vector<const Recorded<Heartbeat>*> vanished;
  std::set<std::string> hosts;
  for (const auto& heartbeat : evidence.all<Heartbeat>()) {
    // A rank that outlived the first signal was only killed by the launcher.
    if (accounted_for.contains(heartbeat.origin.rank) || heartbeat.origin.time_s > first_stop.time_s + 0.5) continue;
    vanished.push_back(&heartbeat);
    hosts.insert(heartbeat.origin.host);
  }
  if (hosts.size() > 1 && vanished.size() > accounted_for.size()) return;
  for (const auto* heartbeat : vanished) {
    findings.blame(lost, heartbeat->origin, "",
                   fmt::format("rank {} died; it was last in {}", heartbeat->origin.rank, heartbeat->activity.what));
  }
}

// A run that reaches its end has the records all the same, and says that its journals do not.
void find_failed_journals(const Evidence& evidence, Findings& findings) {
  if (evidence.has<RunEnded>()) return;
  for (const Recorded<Heartbeat>& heartbeat : evidence.all<Heartbeat>()) {
    if (!heartbeat.journal_failed) continue;
    findings.incomplete.push_back({heartbeat.origin.check, heartbeat.origin.host,
                                   "a journal could no longer be written, so a fault may have gone unrecorded",
                                   IncompleteWork::Cause::damaged_record});
  }
}

void examine_stalls(const Evidence& evidence, const Site& /*site*/, Findings& findings) {
  for (const Recorded<Deadlock>& deadlock : evidence.all<Deadlock>()) {
    const std::string message = fmt::format(
        "every rank was waiting for another, rank 0 in {}, so the check was abandoned", deadlock.activity.what);
    findings.raise(unlocated, deadlock.origin.check, {}, "", message).first_seen_s = deadlock.origin.time_s;
  }

  const auto& stops = evidence.all<RankStopped>();
  const auto& stalls = evidence.all<Stall>();
  const auto first_stop = std::ranges::min_element(stops, {}, [](const auto& stop) { return stop.origin.time_s; });
  // Rank 0 hears every rank, so its account is the best. Of the others the first counts: when that rank exits, the
  // launcher wakes the frozen ones to end them, and a later witness finds them alive.
  const auto best_witness = std::ranges::min_element(stalls, {}, [](const auto& stall) {
    return std::tuple(stall.origin.rank != 0, stall.origin.time_s, stall.origin.rank);
  });
  if (best_witness != stalls.end()) {
    StallDiagnosis(evidence, *best_witness).conclude(findings);
  } else if (first_stop != stops.end() && !evidence.has<RunEnded>()) {
    std::string reason = "the run was stopped by " + (first_stop->error ? "an error: " + *first_stop->error
                                                                        : fmt::format("signal {}", first_stop->signal));
    if (evidence.has<JournalsUnsettled>()) {
      reason += "; if a rank died first, `clusterstress report` names it";
    } else {
      find_lost_ranks(evidence, first_stop->origin, findings);
    }
    findings.incomplete.push_back({first_stop->origin.check, "", reason, IncompleteWork::Cause::run_was_stopped});
  }
  find_failed_journals(evidence, findings);
}

}  // namespace

Judge stall_judge() { return {examine_stalls, {&stalled, &lost, &cut_off, &unlocated}, {}, true}; }

}  // namespace clusterstress

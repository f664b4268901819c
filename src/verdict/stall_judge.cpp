// Who stopped a run that did not end by itself.
//
// A watchdog that sees a stall records a "stall" fact, and a "suspect" fact for each rank that it can speak of. A rank
// that is killed records nothing, and is known by the "signal" facts of those that the launcher then stopped.
// These findings name no component, since a rank's GPU, cores, memory and kernel can each stop it.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "src/verdict/judges.hpp"
#include "src/watchdog/deadlines.hpp"

namespace clusterstress {
namespace {

constexpr FindingKind stalled{"rank.stalled", Severity::fail,
                              "A rank froze, or a call of its own never returned. The others only waited for it.",
                              "Drain the node, look in its kernel log, reboot it and test it again."};
constexpr FindingKind lost{
    "rank.lost", Severity::fail, "A rank's process died without a word while the others lived.",
    "Drain the node, and look in its kernel log for a crash, an Xid or the out-of-memory killer."};
constexpr FindingKind cut_off{"rank.cut_off", Severity::fail,
                              "A host's ranks were alive, but their MPI messages no longer arrived.",
                              "Drain the node, and check the port, cable and switch that carry MPI's traffic."};
constexpr FindingKind unlocated{"rank.stall_not_located", Severity::fail,
                                "All progress stopped, and the evidence does not single out a node.",
                                "Drain nothing yet. Run --checks health,links, and then each half of the nodes alone."};

struct Suspect {
  Origin origin;
  Fields account;
};

class StallInquiry {
 public:
  StallInquiry(const Evidence& evidence, const Fact& stall)
      : evidence_(evidence), stall_(stall), deadlines_(Seconds(evidence.run().stall_timeout_s), evidence.run().ranks) {
    for (const Fact& pulse : evidence.facts("pulse")) pulses_[pulse.rank] = &pulse;
    for (const Fact& signal : evidence.facts("signal")) {
      if (signal.time_s < stall.time_s) told_to_stop_ = true;
    }
    for (const Fact& fact : evidence.facts("suspect")) {
      if (fact.rank == stall.rank) sort(fact);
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
                                 stall_.fields.text("what")),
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

  // A witness that is cut off finds every other host silent, and may have lost sight of their pulses too.
  bool hears_no_other_host() const {
    std::set<std::string> silent = hosts_of(stopped_);
    silent.merge(hosts_of(unheard_));
    const auto fits = [&](const auto& rank) {
      return silent.contains(rank.second.host) != (rank.second.host == stall_.host);
    };
    return !any_stuck_ && !silent.empty() && !evidence_.ranks().empty() &&
           std::all_of(evidence_.ranks().begin(), evidence_.ranks().end(), fits);
  }

  void sort(const Fact& testimony) {
    Suspect suspect{stall_, testimony.fields};
    Fields& account = suspect.account;
    const int rank = suspect.origin.rank = static_cast<int>(account.count("rank").value_or(0));
    // A pulse on another host's own disk comes to light only when the journals are collected.
    if (const auto pulse = pulses_.find(rank); !account.has("pulse") && pulse != pulses_.end()) {
      const Fact& last = *pulse->second;
      const bool ran_on = last.fields.number("deaf_s").value_or(0) > deadlines_.stall / 2;
      if (ran_on || stall_.time_s - last.time_s > deadlines_.pulse_stale()) account.set(last.fields);
      if (ran_on) account.set({"pulse", "fresh"});
      if (last.time_s > stall_.time_s) account.set({"signal", ""});
    }
    suspect.origin.host = account.has("host") ? account.string("host") : evidence_.rank(rank).host;
    told_to_stop_ = told_to_stop_ || !account.text("signal").empty();
    if (suspect.origin.host.empty()) return;

    const double silent_s = account.number("silent_s").value_or(0);
    const double quiet_s = account.number("quiet_s").value_or(0);
    const bool is_fresh = account.text("pulse") == "fresh";
    const bool stuck = account.flag("working") && quiet_s >= deadlines_.stall - (is_fresh ? deadlines_.beat : 0);
    const bool proved_stopped = stuck || account.text("pulse") == "stale";
    any_stuck_ = any_stuck_ || stuck;
    if (proved_stopped || (!is_fresh && silent_s >= deadlines_.stall - deadlines_.beat)) {
      stopped_.push_back(std::move(suspect));
    } else if (is_fresh && silent_s > deadlines_.stall / 2 && account.number("deaf_s") < deadlines_.stall / 2) {
      unheard_.push_back(std::move(suspect));
    }
  }

  void blame_stalled(const Suspect& suspect, Findings& findings) const {
    const Fields& account = suspect.account;
    const bool in_a_call = account.flag("working") && account.number("quiet_s") > deadlines_.stall / 2;
    Finding& finding = findings.blame(
        stalled, suspect.origin, "",
        in_a_call
            ? fmt::format("rank {} never came back from {}", suspect.origin.rank, account.text("what"))
            : fmt::format("rank {} stopped answering; it was last in {}", suspect.origin.rank, account.text("what")));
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
  const Fact& stall_;
  Deadlines deadlines_;
  std::map<int, const Fact*> pulses_;
  std::vector<Suspect> stopped_;
  std::vector<Suspect> unheard_;  // Alive and polling, yet silent.
  bool any_stuck_ = false;
  bool told_to_stop_ = false;
};

void find_lost_ranks(const Evidence& evidence, const Fact& first_signal, Findings& findings) {
  std::set<int> accounted_for;
  for (const Fact& signal : evidence.facts("signal")) accounted_for.insert(signal.rank);
  std::vector<const Fact*> vanished;
  std::set<std::string> hosts;
  for (const Fact& pulse : evidence.facts("pulse")) {
    // One that outlived the signal was only killed by the launcher.
    if (accounted_for.contains(pulse.rank) || pulse.time_s > first_signal.time_s + 0.5) continue;
    vanished.push_back(&pulse);
    hosts.insert(pulse.host);
  }
  if (hosts.size() > 1 && vanished.size() > accounted_for.size()) return;
  for (const Fact* pulse : vanished) {
    findings.blame(lost, *pulse, "",
                   fmt::format("rank {} died; it was last in {}", pulse->rank, pulse->fields.text("what")));
  }
}

void weigh(const Evidence& evidence, const Site& /*site*/, Findings& findings) {
  for (const Fact& deadlock : evidence.facts("deadlock")) {
    const std::string message = fmt::format(
        "every rank was waiting for another, rank 0 in {}, so the check was abandoned", deadlock.fields.text("what"));
    findings.raise(unlocated, deadlock.check, {}, "", message).first_seen_s = deadlock.time_s;
  }

  const auto& signals = evidence.facts("signal");
  const auto& stalls = evidence.facts("stall");
  const auto first_signal = std::min_element(signals.begin(), signals.end(),
                                             [](auto& left, auto& right) { return left.time_s < right.time_s; });
  // Rank 0 hears every rank, so where it testified, it knows best.
  const auto best_witness =
      std::min_element(stalls.begin(), stalls.end(), [](auto& left, auto& right) { return left.rank < right.rank; });
  if (best_witness != stalls.end()) {
    StallInquiry(evidence, *best_witness).conclude(findings);
  } else if (first_signal != signals.end() && evidence.facts("run_ended").empty()) {
    const Fields& cause = first_signal->fields;
    std::string reason = "the run was stopped by " + (cause.has("error") ? "an error: " + cause.string("error")
                                                                         : "signal " + cause.string("number"));
    if (evidence.facts("journals_unsettled").empty()) {
      find_lost_ranks(evidence, *first_signal, findings);
    } else {
      reason += "; if a rank died first, `clusterstress report` names it";
    }
    findings.gaps.push_back({first_signal->check, "", reason});
  }
}

}  // namespace

Judge stall_judge() { return {weigh, {&stalled, &lost, &cut_off, &unlocated}, {}, true}; }

}  // namespace clusterstress

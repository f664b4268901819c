#include "src/verdict/sign_off.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "src/verdict/namesakes.hpp"
#include "src/verdict/sign_off_contract.hpp"
#include "src/verdict/sign_off_history.hpp"
#include "src/verdict/waivers.hpp"

namespace clusterstress {
namespace {

using Hosts = std::set<std::string>;  // Short names.

// A repaired node is retested with one healthy partner, or with up to three where its fault shows only among several.
constexpr std::size_t most_helpers_per_node = 3;
// Scaling a time and dividing it out again does not always give the same bits.
constexpr double rounding = 1e-9;

std::string objection_to(const RunOutcome& outcome, const Contract& terms) {
  if (!outcome.run.drill.empty()) return "a drill";
  if (outcome.run.shared_gpus) return "shared GPUs";
  if (!outcome.has_every_check) return "only some checks";
  if (outcome.plan.time_scale + rounding < terms.time_scale) {
    return fmt::format("cut to {:.3g}% of its time", 100 * outcome.plan.time_scale);
  }
  return outcome.plan.depth == 0 ? "shorter than the quick profile" : "";
}

std::vector<NumberedRun> number_runs(const std::vector<RunOutcome>& outcomes, const Contract& terms) {
  std::vector<NumberedRun> runs;
  runs.reserve(outcomes.size());
  for (const RunOutcome& outcome : outcomes) runs.push_back({&outcome, 0, objection_to(outcome, terms)});
  std::ranges::stable_sort(
      runs, {}, [](const NumberedRun& run) { return std::tie(run.outcome->run.started, run.outcome->folder); });
  for (std::size_t i = 0; i < runs.size(); ++i) runs[i].number = i + 1;
  return runs;
}

std::vector<const RunOutcome*> outcomes_of(const std::vector<NumberedRun>& runs) {
  std::vector<const RunOutcome*> outcomes(runs.size());
  std::ranges::transform(runs, outcomes.begin(), &NumberedRun::outcome);
  return outcomes;
}

// Unlike a serial number, these are read whichever checks run.
const std::string& lasting_name(const PartIdentity& part) { return part.uuid.empty() ? part.guid : part.uuid; }

bool has_part(const RunOutcome& outcome, const std::string& host, const std::string& name) {
  const auto found = outcome.hosts.find(host);
  return found != outcome.hosts.end() && std::ranges::any_of(found->second.identity.parts, [&](const auto& part) {
           return lasting_name(part.second) == name;
         });
}

// Takes the runs in order, and gives each finding to the hosts that must answer for it.
class Histories {
 public:
  Histories(const std::vector<NumberedRun>& runs, const std::vector<std::string>& expected_hosts)
      : fleet_(outcomes_of(runs)) {
    for (const std::string& host : expected_hosts) hosts_.try_emplace(short_host_name(host), host, fleet_);
    for (const NumberedRun& run : runs) {
      for (const auto& [name, host] : run.outcome->hosts) hosts_.try_emplace(name, host.host, fleet_);
    }
  }

  void add(const NumberedRun& run) {
    const RunOutcome& outcome = *run.outcome;
    const Hosts helpers = helpers_in(outcome);
    Hosts at_fault;
    for (const auto& [name, host] : outcome.hosts) {
      if (hosts_.at(name).is_at_fault()) at_fault.insert(name);
    }
    follow_failed_parts(outcome);
    for (const Finding& finding : outcome.findings) add_finding(run, finding, helpers, at_fault);
    const auto tested = static_cast<std::size_t>(std::ranges::count_if(
        outcome.hosts, [&](const auto& host) { return host.second.took_part && !helpers.contains(host.first); }));
    const Role of_helpers = tested > 0 ? Role::helper : Role::spare;
    for (const auto& [name, host] : outcome.hosts) {
      hosts_.at(name).take_part(run, helpers.contains(name) ? of_helpers : Role::tested);
    }

    if (run.why_it_signs_nothing.empty()) raise_the_bar(outcome, tested);
  }

  const std::map<std::string, HostHistory>& hosts() const { return hosts_; }
  // The longest profile that most nodes have been through together. The others must pass it too.
  int depth_of_fleet() const { return depth_of_fleet_; }
  // Those that some nodes have passed together. The others must pass them too.
  const std::set<std::string>& network_checks() const { return network_checks_; }

 private:
  struct FailedPart {
    const NumberedRun* run = nullptr;
    const Finding* finding = nullptr;
    std::string host;  // Where it was last seen.
  };

  // Helpers do not count here, or a retest could take the pass from nodes that had no part in it.
  void raise_the_bar(const RunOutcome& outcome, std::size_t tested_hosts) {
    if (2 * tested_hosts > hosts_.size() && outcome.plan.soak_s == 0) {
      depth_of_fleet_ = std::max(depth_of_fleet_, outcome.plan.depth);
    }
    if (tested_hosts < 2) return;
    for (const auto& [name, host] : outcome.hosts) {
      std::ranges::set_intersection(outcome.network_checks, host.passed_checks,
                                    std::inserter(network_checks_, network_checks_.end()));
    }
  }

  // Technicians swap parts between nodes to see whether a fault follows. One that comes and goes must not get lost so.
  void follow_failed_parts(const RunOutcome& outcome) {
    for (const auto& [name, host] : outcome.hosts) {
      for (const auto& [component, part] : host.identity.parts) {
        const auto failures = failed_parts_.find(lasting_name(part));
        if (failures == failed_parts_.end()) continue;
        for (FailedPart& failed : failures->second) {
          if (failed.host == name || has_part(*failed.run->outcome, name, lasting_name(part))) continue;
          hosts_.at(name).inherit(*failed.run, *failed.finding, component);
          failed.host = name;
        }
      }
    }
  }

  void note_failed_part(const NumberedRun& run, const Finding& finding) {
    const std::string host = short_host_name(finding.hosts.front());
    const auto& parts = run.outcome->hosts.at(host).identity.parts;
    const auto part = parts.find(finding.component);
    if (part == parts.end() || lasting_name(part->second).empty()) return;
    failed_parts_[lasting_name(part->second)].push_back({&run, &finding, host});
  }

  // The nodes that have passed are helpers in a run of a few nodes, or of many that have yet to pass. A run of the
  // cluster has none, since it is there to test them all.
  Hosts helpers_in(const RunOutcome& outcome) const {
    Hosts sound;
    std::size_t tested = 0;
    for (const auto& [name, host] : outcome.hosts) {
      if (hosts_.at(name).is_sound()) {
        sound.insert(name);
      } else if (host.took_part) {
        ++tested;
      }
    }
    const std::size_t size = outcome.hosts_with_ranks;
    const bool is_retest = 2 * size <= hosts_.size() || size <= (1 + most_helpers_per_node) * tested;
    const bool is_of_cluster =
        size == hosts_.size() || (outcome.hosts.size() == hosts_.size() && 2 * size > hosts_.size());
    return is_retest && !is_of_cluster ? sound : Hosts{};
  }

  void add_finding(const NumberedRun& run, const Finding& finding, const Hosts& helpers, const Hosts& at_fault) {
    const bool is_failure = finding.severity == Severity::fail;
    // A fault of the set-up spoils only its own run.
    if (!finding.waiver.empty() || (!is_failure && !run.why_it_signs_nothing.empty())) return;
    for (const std::string& host : finding.hosts) {
      const std::string name = short_host_name(host);
      if (is_failure || !helpers.contains(name)) hosts_.at(name).blame(run, finding);
    }
    if (is_failure && finding.hosts.size() == 1) note_failed_part(run, finding);
    if (!finding.hosts.empty()) return;

    Hosts suspects = suspects_of(finding, *run.outcome);
    const auto is_helper = [&](const std::string& name) { return helpers.contains(name); };
    if (!is_failure || !std::ranges::all_of(suspects, is_helper)) std::erase_if(suspects, is_helper);
    // What could be anywhere in a run shows again only among as many nodes, less those that have dropped out.
    const std::size_t fewest_hosts = is_failure && finding.suspects.empty() ? hosts_left_in(*run.outcome, at_fault) : 1;
    for (const std::string& name : suspects) hosts_.at(name).suspect(run, finding, fewest_hosts);
  }

  static Hosts suspects_of(const Finding& finding, const RunOutcome& outcome) {
    Hosts suspects;
    for (const std::string& host : finding.suspects) {
      if (outcome.hosts.contains(short_host_name(host))) suspects.insert(short_host_name(host));
    }
    if (!suspects.empty()) return suspects;
    for (const auto& [name, host] : outcome.hosts) {
      if (host.took_part || outcome.hosts_with_ranks == 0) suspects.insert(name);
    }
    return suspects;
  }

  static std::size_t hosts_left_in(const RunOutcome& outcome, Hosts at_fault) {
    for (const Finding& finding : outcome.findings) {
      if (finding.severity != Severity::fail) continue;
      for (const std::string& host : finding.hosts) at_fault.insert(short_host_name(host));
    }
    const std::size_t all = outcome.hosts_with_ranks;
    return std::max(all - std::min(all, at_fault.size()), std::min<std::size_t>(all, 2));
  }

  FleetRates fleet_;
  std::map<std::string, HostHistory> hosts_;
  std::map<std::string, std::vector<FailedPart>> failed_parts_;  // By lasting_name().
  int depth_of_fleet_ = 1;
  std::set<std::string> network_checks_;
};

void hold_back(HostStanding& standing, std::string objection) {
  if (objection.empty()) return;
  standing.verdict = Verdict::incomplete;
  standing.note = std::move(objection);
}

void add_hosts(const Histories& histories, const ContractHistory& contract, const Namesakes& namesakes,
               const Hosts& only, SignOff& sheet) {
  std::set<const Finding*> listed;
  for (const auto& [name, history] : histories.hosts()) {
    sheet.all_hosts.push_back(history.host());
    if (sheet.is_partial && !only.contains(name)) continue;
    HostStanding& standing = sheet.standings.emplace_back(history.standing(sheet.terms, histories.network_checks()));
    if (standing.verdict == Verdict::pass) hold_back(standing, contract.objection_to(name));
    if (standing.verdict == Verdict::pass) {
      hold_back(standing, namesakes.objection_to(name, *sheet.runs.at(standing.run - 1).outcome));
    }
    sheet.repairs.insert(sheet.repairs.end(), history.repairs().begin(), history.repairs().end());
    for (const FindingInRun& open : history.unlocated_findings()) {
      if (listed.insert(open.finding).second) sheet.open_findings.push_back(open);
    }
  }
  std::ranges::sort(sheet.standings, natural_less, &HostStanding::host);
  std::ranges::stable_sort(sheet.repairs, natural_less, &Repair::host);
  std::ranges::stable_sort(sheet.open_findings, {}, &FindingInRun::run);
}

WaiverUse use_of(const Waiver& waiver, const SignOff& sheet) {
  std::map<std::pair<std::vector<std::string>, std::string>, FindingInRun> latest;
  for (const NumberedRun& run : sheet.runs) {
    for (const Finding& finding : run.outcome->findings) {
      const std::vector<std::string>& hosts = finding.hosts.empty() ? finding.suspects : finding.hosts;
      if (run.outcome->run.drill.empty() &&
          covers(waiver, finding.code, hosts.empty() ? "" : hosts.front(), finding.component)) {
        latest[{hosts, finding.component}] = {&finding, run.number};
      }
    }
  }
  WaiverUse use{waiver, is_in_force(waiver, sheet.date)};
  for (const auto& [subject, finding] : latest) use.findings.push_back(finding);
  for (const ContractRow& row : sheet.contract) {
    const bool was_missed = row.is_of_cluster && row.met == 0 && row.not_tested.empty();
    if (was_missed && covers(waiver, row.code, "", "")) use.lines.push_back(row.title);
  }
  return use;
}

// What each host's deciding run left out.
std::vector<std::string> list_untested(const SignOff& sheet) {
  std::set<std::size_t> deciding;
  for (const HostStanding& standing : sheet.standings) deciding.insert(standing.run);
  std::vector<std::string> lines;
  std::map<std::string, std::vector<std::string>> runs_of_line;
  for (const NumberedRun& run : sheet.runs) {
    if (!deciding.contains(run.number)) continue;
    std::vector<std::string> own = run.outcome->not_tested;
    for (const auto& [check, list] : run.outcome->plan.left_out) {
      own.push_back(fmt::format("{}: the options left out {}", check, list));
    }
    for (const std::string& line : own) {
      if (runs_of_line[line].empty()) lines.push_back(line);
      runs_of_line[line].push_back(std::to_string(run.number));
    }
  }
  for (std::string& line : lines) {
    const std::vector<std::string>& runs = runs_of_line[line];
    line += fmt::format(" ({} {})", runs.size() == 1 ? "run" : "runs", join(runs, ", "));
  }
  if (sheet.is_partial) {
    lines.emplace_back("the other nodes, and the figures of the cluster as a whole");
  } else if (sheet.contract.empty()) {
    lines.emplace_back("a contract: no site file states one");
  }
  return lines;
}

Verdict verdict_of_sheet(const SignOff& sheet) {
  std::set<Verdict> verdicts;
  for (const HostStanding& standing : sheet.standings) verdicts.insert(standing.verdict);
  for (const FindingInRun& open : sheet.open_findings) {
    verdicts.insert(open.finding->severity == Severity::fail ? Verdict::fail : Verdict::setup);
  }
  for (const ContractRow& row : sheet.contract) {
    if (row.is_of_cluster && !row.missed.empty()) verdicts.insert(Verdict::fail);
    if (!row.not_tested.empty()) verdicts.insert(Verdict::incomplete);
  }
  if (!sheet.objections.empty()) verdicts.insert(Verdict::incomplete);
  verdicts.erase(Verdict::pass);
  return verdicts.empty() ? Verdict::pass : *verdicts.begin();
}

}  // namespace

std::string describe_parts(const std::vector<std::string>& components) {
  if (components.size() <= 2) return join(components, " and ");
  const bool are_gpus =
      std::ranges::all_of(components, [](const std::string& name) { return name.starts_with("GPU "); });
  return counted(components.size(), are_gpus ? "GPU" : "part");
}

SignOff sign_off(const std::vector<RunOutcome>& runs, const Expectations& expectations, const SignOffScope& scope,
                 std::vector<std::string> objections) {
  SignOff sheet{.terms = expectations.contract,
                .date = expectations.sign_off_date,
                .runs = number_runs(runs, expectations.contract),
                .objections = std::move(objections)};
  std::vector<std::string> hosts = scope.expected_hosts;
  hosts.insert(hosts.end(), scope.only_hosts.begin(), scope.only_hosts.end());
  for (const NodeType& type : expectations.node_types) hosts.insert(hosts.end(), type.hosts.begin(), type.hosts.end());
  Histories histories(sheet.runs, hosts);

  Hosts only;
  for (const std::string& host : scope.only_hosts) only.insert(short_host_name(host));
  const std::size_t known_hosts = histories.hosts().size();
  if (sheet.terms.nodes == 0) sheet.terms.nodes = std::max(known_hosts, scope.fewest_nodes);
  sheet.is_partial = !only.empty() && only.size() < std::max(known_hosts, sheet.terms.nodes);
  if (!sheet.is_partial && known_hosts < expectations.contract.nodes) {
    sheet.objections.push_back(
        fmt::format("The contract is for {} nodes, and the runs show only {}.", sheet.terms.nodes, known_hosts));
  }
  if (known_hosts == 0) sheet.objections.emplace_back("No run names a host.");

  ContractHistory contract(expectations, sheet.terms.nodes);
  for (const NumberedRun& run : sheet.runs) {
    if (!run.outcome->run.drill.empty()) continue;
    if (run.outcome->hosts.empty() &&
        std::ranges::count(run.outcome->findings, Severity::fail, &Finding::severity) > 0) {
      sheet.objections.push_back(fmt::format("Run {} failed before it had named its hosts.", run.number));
    }
    histories.add(run);
    contract.add(run, [&](const std::string& host, std::string_view code) {
      return histories.hosts().at(host).is_held_by(code);
    });
  }
  if (sheet.terms.depth == 0) sheet.terms.depth = histories.depth_of_fleet();

  add_hosts(histories, contract, Namesakes(scope.expected_hosts, runs), only, sheet);
  sheet.contract = contract.rows(sheet.standings);
  if (sheet.is_partial) std::erase_if(sheet.contract, [](const ContractRow& row) { return row.is_of_cluster; });
  for (const Waiver& waiver : expectations.waivers) sheet.waivers.push_back(use_of(waiver, sheet));
  sheet.not_tested = list_untested(sheet);
  sheet.verdict = verdict_of_sheet(sheet);
  return sheet;
}

}  // namespace clusterstress

#include "src/verdict/run_outcome.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/host_list.hpp"
#include "base/text.hpp"

namespace clusterstress {
namespace {

// Where nothing more is known than that the whole run did not pass.
std::string why_run_is_unfinished(const Report& report) {
  for (const CheckResult& check : report.checks) {
    const bool was_named = contains(report.evidence->run().named_checks, check.name);
    if (check.outcome == Outcome::incomplete || (check.outcome == Outcome::skipped && was_named)) {
      return check.name + ": " + check.reason;
    }
  }
  return report.complete ? "none of its checks applied" : "it did not reach its end";
}

void add_host_outcomes(const Report& report, RunOutcome& outcome) {
  std::map<std::string, std::string> reasons;  // The empty name stands for all hosts.
  for (const IncompleteWork& work : report.incomplete) reasons.try_emplace(work.host, work.check + ": " + work.reason);
  reasons.try_emplace("", why_run_is_unfinished(report));

  const PartsList parts(*report.evidence, report.site);
  for (const NodeResult& node : report.nodes) {
    HostOutcome host{.host = node.host, .passed = node.accepted, .identity = parts.node(node.host)};
    if (!node.accepted) {
      host.why_not_passed = node.verdict == Verdict::pass
                                ? "its GPUs were not tested"
                                : reasons.at(reasons.contains(node.host) ? node.host : std::string());
    }
    for (std::size_t i = 0; i < report.checks.size(); ++i) {
      if (node.outcomes[i] == Outcome::pass) host.passed_checks.insert(report.checks[i].name);
      if (node.outcomes[i] == Outcome::incomplete) host.unfinished_checks.insert(report.checks[i].name);
    }
    // Of two hosts with one short name, the one that did worse speaks for both.
    const auto [known, is_new] = outcome.hosts.try_emplace(short_host_name(node.host), host);
    if (!is_new && !host.passed) known->second = std::move(host);
  }
  for (const NodeResult& node : report.nodes) outcome.hosts[short_host_name(node.host)].full_names.insert(node.host);
  for (const auto& [number, rank] : report.evidence->ranks()) {
    HostOutcome& host = outcome.hosts[short_host_name(rank.host)];
    if (!std::exchange(host.took_part, true)) ++outcome.hosts_with_ranks;
    if (rank.gpu && rank.gpu_sharers <= 1) ++host.gpus;
  }
}

}  // namespace

RunOutcome outcome_of(std::string folder, const Report& report, RunPlan plan) {
  const Evidence& evidence = *report.evidence;
  plan.soak_s = std::min(plan.soak_s, report.seconds);
  if (plan.depth < 0 || plan.depth > std::ssize(profiles_by_depth)) plan.depth = 0;  // Only damage gives these.
  RunOutcome outcome{.folder = std::move(folder),
                     .run = evidence.run(),
                     .plan = std::move(plan),
                     .seconds = report.seconds,
                     .has_baseline = report.site.baseline != nullptr,
                     .rates = summarise_rates(report),
                     .not_tested = report.not_tested};
  for (const std::string& check : report.rulebook->checks_available_to(outcome.run)) {
    outcome.has_every_check = outcome.has_every_check && contains(outcome.run.checks, check);
    if (report.rulebook->rules_of(check).tests_the_network) outcome.network_checks.insert(check);
  }
  add_host_outcomes(report, outcome);
  std::ranges::copy_if(report.findings, std::back_inserter(outcome.findings), [](const Finding& finding) {
    return finding.severity != Severity::warn || !finding.waiver.empty();
  });
  for (const Judge& judge : report.rulebook->judges()) {
    if (judge.list_contract) judge.list_contract(evidence, report.site, outcome.contract);
  }
  return outcome;
}

}  // namespace clusterstress

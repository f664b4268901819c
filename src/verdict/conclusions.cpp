#include "src/verdict/conclusions.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/host_list.hpp"
#include "src/records/hardware_records.hpp"
#include "src/verdict/judge_memory.hpp"
#include "src/verdict/nvlink_blame.hpp"
#include "src/verdict/parts_list.hpp"
#include "src/verdict/proof_of_work.hpp"
#include "src/verdict/slowness_causes.hpp"
#include "src/verdict/waivers.hpp"

namespace clusterstress {
namespace {

Findings judge_cycle(const Evidence& evidence, const Site& site, const Rulebook& rulebook, CycleMemory& memory) {
  judge_ahead(evidence, site, rulebook, memory);
  Findings findings = run_judges(evidence, site, rulebook, false, memory);
  free_unpacked_records(evidence, findings);
  separate_nvlink_victims(evidence, findings);
  add_causes_of_slowness(evidence, findings);
  // In this order, because a host with a failure need not prove its work, but one with a waived failure must.
  apply_waivers(site, evidence.run(), findings);
  demand_proof_of_work(evidence, rulebook, findings, &memory.proofs);
  return findings;
}

Findings judge_cycle_of_soak(int cycle, const Evidence& evidence, const Site& site, const Rulebook& rulebook,
                             CycleMemory& memory) {
  const std::size_t records = evidence.size_of_cycle(cycle, rulebook.phases_run_once());
  if (!memory.findings || memory.records != records) {
    memory.findings = judge_cycle(evidence.of_cycle(cycle, rulebook.phases_run_once()), site, rulebook, memory);
    memory.records = records;
  }
  if (cycle + 1 < evidence.cycles()) memory = {.findings = std::move(memory.findings), .records = records};
  return *memory.findings;
}

// A fault that stays through a soak is reported as it first appeared, and again if it grows from a warning.
Findings judge_all_cycles(const Evidence& evidence, const Site& site, const Rulebook& rulebook, JudgeMemory& memory) {
  const auto subject = [](const Finding& finding) {
    return std::tuple(finding.severity, finding.code, finding.hosts, finding.suspects, finding.ranks,
                      finding.component);
  };
  Findings all;
  std::set<decltype(subject({}))> known;
  const std::set<int> cycles = evidence.cycles_on_record();
  std::erase_if(memory.cycles, [&](const auto& entry) { return !cycles.contains(entry.first); });
  for (const int cycle : cycles) {
    Findings found = evidence.cycles() == 1
                         ? judge_cycle(evidence, site, rulebook, memory.cycles[cycle])
                         : judge_cycle_of_soak(cycle, evidence, site, rulebook, memory.cycles[cycle]);
    std::erase_if(found.raised, [&](const Finding& finding) { return known.contains(subject(finding)); });
    for (const Finding& finding : found.raised) known.insert(subject(finding));
    if (cycle != 0) found.distributions.clear();
    all.append(std::move(found));
  }
  Findings across_cycles = run_judges(evidence, site, rulebook, true, memory.across_cycles);
  apply_waivers(site, evidence.run(), across_cycles);
  all.append(std::move(across_cycles));
  return all;
}

template <class T, class Key>
void drop_repeats(std::vector<T>& items, Key key_of) {
  std::set<decltype(key_of(items.front()))> seen;
  std::erase_if(items, [&](const T& item) { return !seen.insert(key_of(item)).second; });
}

// A fault of the set-up usually hits every rank in the same words, and should be said once.
void merge_like_advice(std::vector<Finding>& findings) {
  std::map<std::tuple<Severity, std::string, std::string, std::string>, std::size_t> first_of;
  std::vector<Finding> merged;
  for (Finding& finding : findings) {
    const auto [entry, is_new] =
        first_of.try_emplace({finding.severity, finding.code, finding.component, finding.message}, merged.size());
    if (is_new || finding.severity == Severity::fail || !finding.waiver.empty()) {
      merged.push_back(std::move(finding));
      continue;
    }
    Finding& first = merged[entry->second];
    first.hosts.insert(first.hosts.end(), finding.hosts.begin(), finding.hosts.end());
    first.ranks.insert(first.ranks.end(), finding.ranks.begin(), finding.ranks.end());
  }
  for (Finding& finding : merged) {
    drop_repeats(finding.hosts, [](const std::string& host) { return host; });
    drop_repeats(finding.ranks, [](int rank) { return rank; });
  }
  findings = std::move(merged);
}

std::set<std::string_view> hosts_named_alone(const std::vector<Finding>& findings) {
  std::set<std::string_view> hosts;
  for (const Finding& finding : findings) {
    if (finding.hosts.size() == 1) hosts.insert(finding.hosts.front());
  }
  return hosts;
}

void add_identities(const Evidence& evidence, const Site& site, std::vector<Finding>& findings) {
  const PartsList parts(evidence, site, hosts_named_alone(findings));
  for (Finding& finding : findings) {
    if (finding.hosts.size() != 1) continue;
    finding.identity = parts.identity_of(finding.hosts.front(), finding.component).set(finding.identity);
  }
}

}  // namespace

void drop_overruled(Findings& findings) {
  std::erase_if(findings.raised, [&](const Finding& finding) {
    return finding.hosts.size() == 1 &&
           findings.overruled.contains({finding.code, finding.hosts.front(), finding.component});
  });
}

void excuse_busy_hosts(const Evidence& evidence, Findings& findings) {
  if (findings.raised.empty()) return;
  std::set<std::string_view> busy_hosts;
  evidence.each_on<GpuInfo>(hosts_named_alone(findings.raised), [&](const GpuInfo& gpu, const PackedRecord& record) {
    if (gpu.processes.known() && !gpu.processes->empty()) busy_hosts.insert(record.host);
  });
  const auto is_excused = [&](const Finding& finding) {
    return finding.severity != Severity::warn && finding.kind->is_slowness && finding.hosts.size() == 1 &&
           busy_hosts.contains(finding.hosts.front());
  };
  for (const Finding& finding : findings.raised) {
    if (!is_excused(finding)) continue;
    findings.incomplete.push_back(
        {finding.check, finding.hosts.front(), "it was slow, but another process was using a GPU there"});
  }
  std::erase_if(findings.raised, is_excused);
}

Findings conclude(const Evidence& evidence, const Site& site, const Rulebook& rulebook, JudgeMemory* memory) {
  JudgeMemory for_this_call;
  Findings findings = judge_all_cycles(evidence, site, rulebook, memory == nullptr ? for_this_call : *memory);
  excuse_busy_hosts(evidence, findings);
  drop_repeats(findings.raised, [](const Finding& finding) {
    return std::tuple(finding.severity, finding.code, finding.hosts, finding.suspects, finding.ranks, finding.component,
                      finding.message);
  });
  drop_repeats(findings.incomplete,
               [](const IncompleteWork& work) { return std::tuple(work.check, work.host, work.reason); });
  drop_repeats(findings.not_tested, [](const std::string& line) { return line; });
  merge_like_advice(findings.raised);
  if (!findings.raised.empty()) add_identities(evidence, site, findings.raised);
  put_worst_first(findings.raised);
  return findings;
}

void put_worst_first(std::vector<Finding>& findings) {
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& left, const Finding& right) {
    if (left.severity != right.severity) return left.severity < right.severity;
    return !right.hosts.empty() && (left.hosts.empty() || natural_less(left.hosts.front(), right.hosts.front()));
  });
}

}  // namespace clusterstress

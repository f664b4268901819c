#include "src/verdict/conclusions.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/host_list.hpp"
#include "src/verdict/judges.hpp"

namespace clusterstress {
namespace {

Findings hear_judges(const Evidence& evidence, const Site& site) {
  Findings findings;
  for (const Judge& judge : all_judges()) judge.weigh(evidence, site, findings);
  return findings;
}

// A fault that stays is reported as it first appeared.
Findings hear_judges_on_each_cycle(const Evidence& evidence, const Site& site) {
  const auto subject = [](const Finding& finding) {
    return std::tuple(finding.code, finding.hosts, finding.ranks, finding.component);
  };
  Findings all;
  std::set<decltype(subject({}))> known;
  for (int cycle = 0; cycle < evidence.cycles(); ++cycle) {
    const Findings findings = hear_judges(evidence.of_cycle(cycle), site);
    std::copy_if(findings.raised.begin(), findings.raised.end(), std::back_inserter(all.raised),
                 [&](const Finding& finding) { return !known.contains(subject(finding)); });
    for (const Finding& finding : findings.raised) known.insert(subject(finding));
    all.gaps.insert(all.gaps.end(), findings.gaps.begin(), findings.gaps.end());
    all.not_tested.insert(all.not_tested.end(), findings.not_tested.begin(), findings.not_tested.end());
  }
  return all;
}

template <class T, class Key>
void drop_repeats(std::vector<T>& items, Key key_of) {
  std::set<decltype(key_of(items.front()))> seen;
  std::erase_if(items, [&](const T& item) { return !seen.insert(key_of(item)).second; });
}

// A fault of the set-up usually hits every rank in the same words, and should be said once.
void merge_like_advice(std::vector<Finding>& findings) {
  std::map<std::tuple<std::string, std::string, std::string>, std::size_t> first_of;
  std::vector<Finding> merged;
  for (Finding& finding : findings) {
    const auto [entry, is_new] =
        first_of.try_emplace({finding.code, finding.component, finding.message}, merged.size());
    if (is_new || finding.severity == Severity::fail) {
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

void add_identities(const Evidence& evidence, std::vector<Finding>& findings) {
  std::map<std::pair<std::string, std::string>, Fields> parts;
  for (const auto& [number, rank] : evidence.ranks()) {
    if (!rank.gpu) continue;
    parts[{rank.host, gpu_component(rank.gpu->pci)}] = {
        {"name", rank.gpu->name}, {"uuid", rank.gpu->uuid}, {"pci", rank.gpu->pci}};
  }
  const auto learn = [&](const Fact& part, std::string component) {
    Fields& identity = parts[{part.host, std::move(component)}];
    for (const char* key : {"name", "uuid", "serial", "pci", "guid", "firmware"}) {
      if (part.fields.has(key)) identity.set(Field(key, part.fields.text(key)));
    }
  };
  for (const Fact& gpu : evidence.facts("gpu")) learn(gpu, gpu_component(gpu.fields.text("pci")));
  for (const Fact& port : evidence.facts("port")) learn(port, port.fields.string("port"));

  for (Finding& finding : findings) {
    if (finding.hosts.size() != 1) continue;
    const auto part = parts.find({finding.hosts.front(), finding.component});
    if (part != parts.end()) finding.identity = Fields(part->second).set(finding.identity);
  }
}

}  // namespace

Findings conclude(const Evidence& evidence, const Site& site) {
  Findings findings = evidence.cycles() > 1 ? hear_judges_on_each_cycle(evidence, site) : hear_judges(evidence, site);
  drop_repeats(findings.raised, [](const Finding& finding) {
    return std::tuple(finding.code, finding.hosts, finding.ranks, finding.component, finding.message);
  });
  drop_repeats(findings.gaps, [](const Gap& gap) { return std::tuple(gap.check, gap.host, gap.reason); });
  drop_repeats(findings.not_tested, [](const std::string& line) { return line; });
  merge_like_advice(findings.raised);
  add_identities(evidence, findings.raised);
  std::stable_sort(findings.raised.begin(), findings.raised.end(), [](const Finding& left, const Finding& right) {
    if (left.severity != right.severity) return left.severity < right.severity;
    return !right.hosts.empty() && (left.hosts.empty() || natural_less(left.hosts.front(), right.hosts.front()));
  });
  return findings;
}

}  // namespace clusterstress

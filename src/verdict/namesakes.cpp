#include "src/verdict/namesakes.hpp"

#include <algorithm>

#include "base/host_list.hpp"
#include "base/text.hpp"

namespace clusterstress {

Namesakes::Namesakes(const std::vector<std::string>& expected_hosts, const std::vector<RunOutcome>& runs) {
  std::map<std::string, std::set<std::string>> expected;
  for (const std::string& host : expected_hosts) expected[short_host_name(host)].insert(host);
  for (const auto& [short_name, full_names] : expected) note(short_name, full_names);
  for (const RunOutcome& run : runs) {
    for (const auto& [short_name, host] : run.hosts) note(short_name, host.full_names);
  }
}

void Namesakes::note(const std::string& short_name, const std::set<std::string>& full_names) {
  std::set<std::string> with_domains = full_names;
  with_domains.erase(short_name);
  if (with_domains.size() > 1) by_short_name_[short_name].merge(with_domains);
}

std::string Namesakes::objection_to(const std::string& short_name, const RunOutcome& run) const {
  const auto all = by_short_name_.find(short_name);
  if (all == by_short_name_.end() || std::ranges::includes(run.hosts.at(short_name).full_names, all->second)) return {};
  return join({all->second.begin(), all->second.end()}, " and ") + " share a short name, so test them in one run";
}

}  // namespace clusterstress

#include "src/checks/common/port_history.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace clusterstress {
namespace {

void add_clause(std::string_view condition, const std::string& counters, std::vector<std::string>& clauses) {
  if (!counters.empty()) clauses.push_back(fmt::format("{} counters: {}", condition, counters));
}

}  // namespace

std::string describe_port_state(const PortInfo& port) {
  std::string text = port.state.value_or("unknown");
  if (!port.is_active()) return port.physical_state.empty() ? text : fmt::format("{} ({})", text, port.physical_state);
  if (port.rate_gbps.known()) text += fmt::format(", {:g} Gb/s", *port.rate_gbps);
  if (port.width.known()) text += fmt::format(", {}X", *port.width);
  return text;
}

std::string describe_gains(const Recorded<PortChange>& change) {
  std::vector<std::string> gains;
  gains.reserve(change.gained.size());
  for (const auto& [counter, gain] : change.gained) gains.push_back(fmt::format("{} {}", gain, counter));
  return gains.empty() ? "" : fmt::format("gained {} in {}", join(gains, " and "), change.origin.check);
}

PortHistory::PortHistory(const Evidence& evidence) : evidence_(evidence) {
  for (const PackedRecord& port : evidence.packed<PortInfo>()) ports_.emplace_hint(ports_.end(), port.host, port.place);
  for (const Recorded<PortChange>& change : evidence.all<PortChange>()) {
    changes_[{change.origin.host, change.port}].push_back(&change);
  }
}

const PortInfo* PortHistory::find(const std::string& host, const std::string& port) const {
  const PortInfo* latest = nullptr;
  for (auto [next, end] = ports_.equal_range(host); next != end; ++next) {
    if (const PortInfo& info = evidence_.at<PortInfo>(next->second); info.port == port) latest = &info;
  }
  return latest;
}

std::string PortHistory::counters(const std::string& host, const std::string& port) const {
  std::vector<std::string> clauses;
  if (const auto changes = changes_.find({host, port}); changes != changes_.end()) {
    for (const Recorded<PortChange>* change : changes->second) {
      if (const std::string gains = describe_gains(*change); !gains.empty()) clauses.push_back("it " + gains);
      add_clause("saturated", change->saturated, clauses);
      add_clause("reset", change->reset, clauses);
      add_clause("unreadable", change->unreadable, clauses);
    }
  }
  if (const PortInfo* const seen = find(host, port)) {
    add_clause("saturated", seen->saturated, clauses);
    add_clause("unreadable", seen->unreadable, clauses);
  }
  return clauses.empty() ? "" : "; " + join(clauses, "; ");
}

std::string PortHistory::link(const std::string& host, const std::string& port) const {
  const PortInfo* const seen = find(host, port);
  return seen == nullptr ? "" : describe_port_state(*seen);
}

Fields PortHistory::state(const std::string& host, const std::string& port) const {
  const std::string text = link(host, port);
  return text.empty() ? Fields{} : Fields{{"link", text}};
}

}  // namespace clusterstress

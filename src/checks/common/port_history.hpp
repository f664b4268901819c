#pragma once

#include <map>
#include <string>
#include <vector>

#include "src/records/evidence.hpp"
#include "src/records/hardware_records.hpp"
#include "src/records/sensor_records.hpp"

namespace clusterstress {

inline constexpr std::string_view reseat_the_cable =
    "Reseat the cable at both ends; then replace the cable, then the adapter.";

using HostAndPort = std::pair<std::string, std::string>;

// Such as "active, 400 Gb/s, 4X".
std::string describe_port_state(const PortInfo& port);
// Such as "gained 212 symbol_error in links". Empty if no counter gained.
std::string describe_gains(const Recorded<PortChange>& change);

// What goes with any finding against a port: its state, and what its counters did in each phase.
class PortHistory {
 public:
  explicit PortHistory(const Evidence& evidence);

  // Text that continues a sentence, or nothing.
  std::string counters(const std::string& host, const std::string& port) const;
  // Its state, rate and width. Empty if the port was never recorded.
  std::string link(const std::string& host, const std::string& port) const;
  // The same, for a finding's identity.
  Fields state(const std::string& host, const std::string& port) const;

 private:
  using Key = std::pair<std::string_view, std::string_view>;

  // Null if the port was never recorded.
  const PortInfo* find(const std::string& host, const std::string& port) const;

  const Evidence& evidence_;
  std::multimap<std::string_view, RecordPlace> ports_;  // By host. Few are ever asked for, so they stay packed.
  std::map<Key, std::vector<const Recorded<PortChange>*>> changes_;
};

}  // namespace clusterstress

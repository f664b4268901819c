#pragma once

#include <map>
#include <optional>
#include <string>

#include "src/verdict/site.hpp"

namespace clusterstress {

// What a technician needs to find a GPU or a port and to order another. Whatever is unknown is empty.
struct PartIdentity {
  std::string model;
  std::string uuid;
  std::string serial;
  std::string pci;
  std::string guid;
  std::string firmware;
  std::string index;   // nvidia-smi's.
  std::string module;  // Its position on a baseboard.
  std::string slot;

  // What tells this part from all others: the serial number, or else the GUID or the UUID.
  const std::string& unique_name() const { return !serial.empty() ? serial : !guid.empty() ? guid : uuid; }
};

struct NodeIdentity {
  std::string chassis_serial;
  std::string bios_version;
  std::string rack;
  std::optional<int> unit;
  std::map<std::string, PartIdentity, std::less<>> parts;  // By the name that findings give them.
};

// Every node and part that a run recorded, with the positions that the site gives them.
class PartsList {
 public:
  PartsList(const Evidence& evidence, const Site& site);
  // Sooner done for a few hosts of many.
  PartsList(const Evidence& evidence, const Site& site, const std::set<std::string_view>& hosts);

  const std::map<std::string, NodeIdentity, std::less<>>& nodes() const { return nodes_; }
  // Each gives an empty identity where nothing is known. An adapter, such as "mlx5_0", has that of its first port.
  const NodeIdentity& node(std::string_view host) const;
  const PartIdentity& part(std::string_view host, std::string_view component) const;

  // All that is known of a part and its node, as Finding::identity holds it.
  Fields identity_of(std::string_view host, std::string_view component) const;

 private:
  void add_gpus(const Evidence& evidence, const std::set<std::string_view>& hosts);
  void add_positions(const Racks& racks, const RunInfo& run);

  std::map<std::string, NodeIdentity, std::less<>> nodes_;
};

}  // namespace clusterstress

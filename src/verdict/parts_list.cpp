#include "src/verdict/parts_list.hpp"

#include <set>

#include "base/host_list.hpp"
#include "src/records/hardware_records.hpp"
#include "src/verdict/racks.hpp"

namespace clusterstress {
namespace {

std::string number_or_blank(const std::optional<int>& number) { return number ? std::to_string(*number) : ""; }

std::set<std::string_view> hosts_with_parts(const Evidence& evidence) {
  std::set<std::string_view> hosts;
  auto latest = hosts.end();
  const auto add = [&](std::string_view host) { latest = hosts.insert(latest, host); };
  for (const auto& [number, rank] : evidence.ranks()) add(rank.host);
  for (const RecordStore* facts :
       {&evidence.packed<NodeInfo>(), &evidence.packed<GpuInfo>(), &evidence.packed<PortInfo>()}) {
    for (const PackedRecord& fact : *facts) add(fact.host);
  }
  return hosts;
}

}  // namespace

PartsList::PartsList(const Evidence& evidence, const Site& site)
    : PartsList(evidence, site, hosts_with_parts(evidence)) {}

PartsList::PartsList(const Evidence& evidence, const Site& site, const std::set<std::string_view>& hosts) {
  for (const auto& [number, rank] : evidence.ranks()) {
    if (!hosts.contains(rank.host)) continue;
    NodeIdentity& node = nodes_[rank.host];
    if (!rank.gpu) continue;
    node.parts[gpu_component(rank.gpu->pci)] = {.model = rank.gpu->name, .uuid = rank.gpu->uuid, .pci = rank.gpu->pci};
  }
  evidence.each_on<NodeInfo>(hosts, [&](const NodeInfo& info, const PackedRecord& record) {
    NodeIdentity& node = nodes_[std::string(record.host)];
    node.chassis_serial = info.chassis_serial.value_or("");
    node.bios_version = info.bios_version.value_or("");
  });
  add_gpus(evidence, hosts);
  evidence.each_on<PortInfo>(hosts, [&](const PortInfo& port, const PackedRecord& record) {
    nodes_[std::string(record.host)].parts[port.port] = {
        .model = port.model, .pci = port.pci, .guid = port.guid, .firmware = port.firmware, .slot = port.slot};
  });
  if (site.racks) add_positions(*site.racks, evidence.run());
}

void PartsList::add_gpus(const Evidence& evidence, const std::set<std::string_view>& hosts) {
  std::map<std::string, std::set<std::optional<int>>> modules;
  evidence.each_on<GpuInfo>(hosts, [&](const GpuInfo& gpu, const PackedRecord& record) {
    const std::string host(record.host);
    modules[host].insert(gpu.module);
    nodes_[host].parts[gpu_component(gpu.pci)] = {.model = gpu.name,
                                                  .uuid = gpu.uuid,
                                                  .serial = gpu.serial.value_or(""),
                                                  .pci = gpu.pci,
                                                  .firmware = gpu.firmware.value_or(""),
                                                  .index = number_or_blank(gpu.index),
                                                  .module = number_or_blank(gpu.module),
                                                  .slot = gpu.slot};
  });
  // A PCIe card is a board of its own, so all cards give the same module number, which then locates nothing.
  for (const auto& [host, numbers] : modules) {
    if (numbers.size() > 1) continue;
    for (auto& [component, part] : nodes_[host].parts) part.module.clear();
  }
}

void PartsList::add_positions(const Racks& racks, const RunInfo& run) {
  // An expected node that never answered has a place too.
  for (const std::string& host : expand_host_list(run.expected_hosts)) nodes_.try_emplace(host);
  for (auto& [host, node] : nodes_) {
    auto position = racks.positions.find(host);
    if (position == racks.positions.end()) position = racks.positions.find(short_host_name(host));
    if (position == racks.positions.end()) continue;
    node.rack = position->second.rack;
    node.unit = position->second.unit;
  }
}

const NodeIdentity& PartsList::node(std::string_view host) const {
  static const NodeIdentity unknown;
  const auto found = nodes_.find(host);
  return found == nodes_.end() ? unknown : found->second;
}

const PartIdentity& PartsList::part(std::string_view host, std::string_view component) const {
  static const PartIdentity unknown;
  const auto& parts = node(host).parts;
  auto found = parts.find(component);
  if (found == parts.end()) found = parts.find(std::string(component) + ":1");
  return found == parts.end() ? unknown : found->second;
}

Fields PartsList::identity_of(std::string_view host, std::string_view component) const {
  const NodeIdentity& its_node = node(host);
  const PartIdentity& it = part(host, component);
  Fields identity;
  for (const Field& field :
       {Field(it.uuid.empty() ? "model" : "name", it.model), Field("uuid", it.uuid), Field("serial", it.serial),
        Field("pci", it.pci), Field("guid", it.guid), Field("firmware", it.firmware), Field("index", it.index),
        Field("module", it.module), Field("slot", it.slot), Field("chassis_serial", its_node.chassis_serial),
        Field("rack", its_node.rack), Field("unit", number_or_blank(its_node.unit))}) {
    if (!field.value.empty()) identity.set(field);
  }
  return identity;
}

}  // namespace clusterstress

#include "src/verdict/slowness_causes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "src/records/hardware_records.hpp"
#include "src/records/sensor_records.hpp"
#include "src/verdict/contention.hpp"
#include "src/verdict/peers.hpp"

namespace clusterstress {
namespace {

// Healthy GPUs differ by less, both in their place in the airflow and in the clock that their power limit allows.
constexpr double hotter_than_peers_c = 15;
constexpr double clock_under_peers_percent = 4;
constexpr int mostly_capped_percent = 50;
constexpr double cores_worth_naming = 0.1;

using RankInCheck = std::pair<int, std::string>;

// Where the findings that need a cause are.
struct Suspects {
  std::set<std::string_view> checks;
  std::set<std::string_view> hosts;
};

// One sensor's reading on each suspect rank in each such check, and what is usual for like devices in the same check.
template <class Sensor>
class Readings {
 public:
  struct Compared {
    const Measured<Sensor>* own = nullptr;
    std::optional<double> usual;
  };

  Readings(const Evidence& evidence, DeviceKind device, const Suspects& suspects) {
    PeerComparison<const Measured<Sensor>*> comparison;
    for (const Measured<Sensor>& reading : evidence.measured<Sensor>()) {
      if (!suspects.checks.contains(reading.origin.check)) continue;
      const RankInfo& rank = evidence.rank(reading.origin.rank);
      const std::string& hardware = device == DeviceKind::gpu ? rank.gpu_class : rank.cpu_class;
      comparison.add(&reading, {reading.origin.check + ' ' + hardware, reading.value});
    }
    for (const auto& [reading, result] : comparison.results()) {
      if (!suspects.hosts.contains(reading->origin.host)) continue;
      readings_[{reading->origin.rank, reading->origin.check}] = {reading, result.peers_rate};
    }
  }

  // Null unless the rank has a reading, and a peer with one.
  const Compared* of(const RankInCheck& where) const {
    const auto found = readings_.find(where);
    return found == readings_.end() || !found->second.usual ? nullptr : &found->second;
  }

 private:
  std::map<RankInCheck, Compared> readings_;
};

template <class Sensor>
std::string heat_of(const Readings<Sensor>& temperatures, const RankInCheck& where) {
  const auto* const reading = temperatures.of(where);
  if (reading == nullptr || reading->own->value < reading->usual.value_or(0) + hotter_than_peers_c) return "";
  return fmt::format("heat ({:.0f} C, against its peers' {:.0f})", reading->own->value, reading->usual.value_or(0));
}

// Empty unless the clock was low.
template <class Sensor>
std::string low_clock_of(const Readings<Sensor>& clocks, const RankInCheck& where) {
  const auto* const reading = clocks.of(where);
  if (reading == nullptr) return "";
  const double usual_mhz = reading->usual.value_or(0);
  if (!falls_short(reading->own->value, usual_mhz, clock_under_peers_percent)) return "";
  return fmt::format("{:.0f} MHz, against its peers' {:.0f}", reading->own->value, usual_mhz);
}

class Causes {
 public:
  Causes(const Evidence& evidence, const Suspects& suspects)
      : gpu_temperatures_(evidence, DeviceKind::gpu, suspects),
        gpu_clocks_(evidence, DeviceKind::gpu, suspects),
        cpu_temperatures_(evidence, DeviceKind::cpu, suspects),
        cpu_clocks_(evidence, DeviceKind::cpu, suspects),
        contention_(evidence) {
    for (const auto& slowdown : evidence.all<GpuSlowdown>()) {
      if (slowdown.pci.empty()) slowdowns_[{slowdown.origin.rank, slowdown.origin.check}] = &slowdown;
    }
    evidence.each_on<GpuPowerLimit>(suspects.hosts, [&](const GpuPowerLimit& limit, const PackedRecord& record) {
      power_limits_[record.rank] = limit;
    });
    evidence.each_on<GpuInfo>(suspects.hosts, [&](const GpuInfo& gpu, const PackedRecord& record) {
      if (!gpu.processes.value_or({}).empty()) processes_[{std::string(record.host), gpu.pci}] = *gpu.processes;
    });
  }

  std::vector<std::string> of_gpu(const RankInfo& rank, const std::string& check) const {
    const RankInCheck where{rank.rank, check};
    std::vector<std::string> causes{other_processes_on(rank), slowdown_of(where), power_limit_of(rank.rank),
                                    heat_of(gpu_temperatures_, where)};
    std::erase(causes, "");
    const std::string clock = low_clock_of(gpu_clocks_, where);
    if (clock.empty()) return causes;
    const bool is_capped = gpu_clocks_.of(where)->own->power_capped_percent >= mostly_capped_percent;
    causes.push_back(!causes.empty() ? fmt::format("a low clock ({})", clock)
                     : is_capped     ? fmt::format("the power cap, which held its clock down ({})", clock)
                                     : fmt::format("a low clock ({}), which may have been locked", clock));
    return causes;
  }

  std::vector<std::string> of_cpus(const RankInfo& rank, const std::string& check) const {
    const RankInCheck where{rank.rank, check};
    std::vector<std::string> causes = neighbours_of(rank, check);
    causes.push_back(heat_of(cpu_temperatures_, where));
    if (const std::string clock = low_clock_of(cpu_clocks_, where); !clock.empty()) {
      const std::optional<CpuGovernor>& governor = cpu_clocks_.of(where)->own->governor;
      causes.push_back(
          fmt::format("a low clock ({}){}", clock, governor ? " under the governor " + governor->name : ""));
    }
    std::erase(causes, "");
    return causes;
  }

  std::vector<std::string> neighbours_of(const RankInfo& rank, const std::string& check) const {
    const CpuContention lost = contention_.of(rank.rank, check);
    std::vector<std::string> causes;
    if (lost.other_processes >= cores_worth_naming) {
      causes.push_back(fmt::format("other processes (they used {:.0f}% of a core)", 100 * lost.other_processes));
    }
    if (lost.stolen >= cores_worth_naming) {
      causes.push_back(fmt::format("other guests of the hypervisor (steal time {:.0f}% of a core)", 100 * lost.stolen));
    }
    return causes;
  }

 private:
  std::string other_processes_on(const RankInfo& rank) const {
    const auto found = processes_.find({rank.host, rank.gpu.value_or(GpuIdentity{}).pci});
    return found == processes_.end() ? "" : fmt::format("another process (PID {})", list_numbers(found->second));
  }

  std::string slowdown_of(const RankInCheck& where) const {
    const auto found = slowdowns_.find(where);
    if (found == slowdowns_.end()) return "";
    const GpuSlowdown& slowdown = *found->second;
    // The hardware slowdown is set beside either of the other two, so it is named only without them.
    const auto [name, samples] = slowdown.thermal > 0       ? std::pair("thermal slowdown", slowdown.thermal)
                                 : slowdown.power_brake > 0 ? std::pair("the power brake", slowdown.power_brake)
                                                            : std::pair("hardware slowdown", slowdown.hardware);
    return samples == 0 ? "" : fmt::format("{} (in {} of {})", name, samples, counted(slowdown.samples, "sample"));
  }

  std::string power_limit_of(int rank) const {
    const auto found = power_limits_.find(rank);
    if (found == power_limits_.end()) return "";
    const GpuPowerLimit& limit = found->second;
    if (!limit.limit_w.known() || *limit.limit_w >= limit.default_limit_w.value_or(0)) return "";
    return fmt::format("a lowered power limit ({:.0f} W of {:.0f})", *limit.limit_w, *limit.default_limit_w);
  }

  Readings<GpuTemperature> gpu_temperatures_;
  Readings<GpuClock> gpu_clocks_;
  Readings<CpuTemperature> cpu_temperatures_;
  Readings<CpuClock> cpu_clocks_;
  Contention contention_;
  std::map<RankInCheck, const GpuSlowdown*> slowdowns_;
  std::map<int, GpuPowerLimit> power_limits_;
  std::map<std::pair<std::string, std::string>, std::vector<int>> processes_;  // By host and PCI address.
};

// `ranks` are those of the finding's host. Any one of its GPUs can hold a whole node back.
std::string cause_of(const Finding& finding, const std::vector<const RankInfo*>& ranks, const Causes& causes) {
  std::string on_feeding_cores;
  for (const RankInfo* rank : ranks) {
    const bool of_node = finding.component.empty();
    const bool of_gpu = rank->gpu && (of_node || finding.component == device_component(*rank));
    if (!of_gpu && !of_node && std::ranges::count(finding.ranks, rank->rank) == 0) continue;
    // One rank may drive several GPUs, and has the sensors of only the first.
    if (!of_gpu && finding.component.starts_with(gpu_component(""))) continue;
    const auto found = of_gpu ? causes.of_gpu(*rank, finding.check) : causes.of_cpus(*rank, finding.check);
    if (!found.empty()) {
      return fmt::format("; likely cause{}: {}", of_node ? " on " + device_component(*rank) : "", join(found, ", "));
    }
    // A GPU waits for the cores that feed it, but they are only a guess where no sensor of a GPU has an answer.
    const std::string neighbours = join(causes.neighbours_of(*rank, finding.check), ", ");
    if (on_feeding_cores.empty() && !neighbours.empty()) {
      on_feeding_cores = fmt::format("; possible cause on {}: {}", cpu_component(*rank), neighbours);
    }
  }
  return on_feeding_cores;
}

}  // namespace

void add_causes_of_slowness(const Evidence& evidence, Findings& findings) {
  const auto needs_cause = [](const Finding& finding) {
    return finding.kind->is_slowness && finding.hosts.size() == 1;
  };
  Suspects suspects;
  for (const Finding& finding : findings.raised) {
    if (!needs_cause(finding)) continue;
    suspects.checks.insert(finding.check);
    suspects.hosts.insert(finding.hosts.front());
  }
  if (suspects.hosts.empty()) return;
  const Causes causes(evidence, suspects);
  std::map<std::string_view, std::vector<const RankInfo*>> ranks_of_host;
  for (const auto& [number, rank] : evidence.ranks()) ranks_of_host[rank.host].push_back(&rank);
  for (Finding& finding : findings.raised) {
    if (needs_cause(finding)) finding.message += cause_of(finding, ranks_of_host[finding.hosts.front()], causes);
  }
}

}  // namespace clusterstress

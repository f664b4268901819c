#include "src/verdict/peer_groups.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <set>
#include <unordered_map>

#include "base/statistics.hpp"

namespace clusterstress {
namespace {

RateMetric declaration_of(std::string_view metric, const std::vector<RateMetric>& metrics) {
  const auto found = std::ranges::find(metrics, metric, [](const RateMetric& any) { return any.metric.name; });
  if (found != metrics.end()) return *found;
  return {{.belongs_to = Metric::Of::group}, [](const Fields& labels) { return Conditions{labels}; }};
}

// `sizes` has one for each member.
void keep_largest_sizes(PeerGroup& group, const std::vector<double>& sizes) {
  if (std::ranges::count(sizes, sizes.front()) == std::ssize(sizes) && sizes.front() >= 0) return;
  std::unordered_map<int, double> largest;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    double& of_rank = largest[group.members[i].rank];
    of_rank = std::max(of_rank, sizes[i]);
  }
  std::vector<PeerGroup::Member> kept;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] >= largest[group.members[i].rank]) kept.push_back(group.members[i]);
  }
  group.members = std::move(kept);

  std::vector<double> kept_sizes;
  kept_sizes.reserve(largest.size());
  for (const auto& [rank, size] : largest) kept_sizes.push_back(size);
  group.conditions.size = median(std::move(kept_sizes));
}

Conditions conditions_of(const PackedRecord& rate, const RateMetric& declaration, Ports ports) {
  Conditions conditions = declaration.conditions_of(rate.fields());
  if (ports == Ports::apart && !conditions.port.empty()) {
    conditions.labels.set({"port", conditions.port});
    if (conditions.title) *conditions.title += ' ' + conditions.port;
  }
  return conditions;
}

void group_metric(const std::string& metric, const RecordStore& store, const RateMetric& declaration,
                  const Evidence& evidence, Ports ports, std::vector<PeerGroup>& groups) {
  struct Labelled {
    Conditions conditions;
    std::optional<std::size_t> latest_group;  // The next rate with these labels nearly always joins it too.
  };
  PerPattern<Labelled> known;
  std::map<std::tuple<bool, std::string_view, std::string_view, Fields, std::string>, std::size_t> places;
  std::map<std::size_t, std::vector<double>> sizes;
  for (const PackedRecord& each : store) {
    if (!is_rate(each.unit) && !is_latency(each.unit)) continue;
    auto& [conditions, place] = known.of(each, [&] { return Labelled{conditions_of(each, declaration, ports)}; });
    const RankInfo& rank = evidence.rank(each.rank);
    const bool on_gpu = rank.gpu && !conditions.on_cpus;
    const std::string& hardware = on_gpu ? rank.gpu_class : rank.cpu_class;
    const PeerGroup* const latest = place ? &groups[*place] : nullptr;
    if (latest == nullptr || latest->on_gpu != on_gpu || latest->hardware != hardware || latest->unit != each.unit) {
      place = places.try_emplace({on_gpu, hardware, each.unit, conditions.labels, conditions.layout}, groups.size())
                  .first->second;
    }
    if (*place == groups.size()) {
      groups.push_back(
          {std::string(each.check), metric, std::string(each.unit), declaration, hardware, on_gpu, conditions, &store});
    }
    groups[*place].members.push_back({each.value, each.rank, each.place});
    sizes[*place].push_back(conditions.size);
  }
  for (const auto& [place, of_members] : sizes) keep_largest_sizes(groups[place], of_members);
}

// The layout of `group`, if it had only the labels that `earlier` has.
std::string layout_as_recorded_by(const PeerGroup& earlier, const PeerGroup& group) {
  Fields shared;
  const Fields earlier_labels = earlier.record_of(earlier.members.front()).fields();
  for (const auto& [key, value] : group.record_of(group.members.front()).fields()) {
    if (earlier_labels.has(key)) shared.set_new(key, value);
  }
  return group.declaration.conditions_of(shared).layout;
}

double ranks_per_host(const Evidence& evidence) {
  std::set<std::string_view> hosts;
  for (const auto& [number, rank] : evidence.ranks()) hosts.insert(rank.host);
  return hosts.empty() ? 0 : static_cast<double>(evidence.ranks().size()) / static_cast<double>(hosts.size());
}

}  // namespace

std::string PeerGroup::title() const {
  std::string text = metric;
  std::replace(text.begin(), text.end(), '_', ' ');
  if (conditions.title) return text + *conditions.title;
  for (const auto& [key, value] : conditions.labels.entries()) text.append(" ").append(value);
  return text;
}

double PeerGroup::median_rate() const {
  std::vector<double> rates;
  rates.reserve(members.size());
  for (const Member& member : members) rates.push_back(std::isfinite(member.value) ? member.value : 0);
  return median(std::move(rates));
}

bool PeerGroup::is_of_single_devices() const {
  return declaration.metric.belongs_to == Metric::Of::device && !conditions.shares_a_bus;
}

bool PeerGroup::is_comparable_with(const PeerGroup& other) const {
  const auto identity = [](const PeerGroup& group) {
    return std::tie(group.check, group.metric, group.unit, group.hardware, group.on_gpu, group.conditions.labels);
  };
  if (identity(*this) != identity(other)) return false;
  if (conditions.layout == other.conditions.layout) return true;
  // An earlier release recorded fewer labels, among them the number of hosts. The shape of its job stands in for that.
  return ranks_per_host == other.ranks_per_host && !members.empty() && !other.members.empty() &&
         (layout_as_recorded_by(other, *this) == other.conditions.layout ||
          layout_as_recorded_by(*this, other) == conditions.layout);
}

std::string PeerGroup::component_of(const Member& member, const Evidence& evidence) const {
  const Conditions own = declaration.conditions_of(record_of(member).fields());
  if (!own.port.empty()) return own.port;
  if (!own.gpu_pci.empty()) return gpu_component(own.gpu_pci);
  return device_component(evidence.rank(member.rank), on_gpu ? DeviceKind::gpu : DeviceKind::cpu);
}

std::vector<PeerGroup> find_peer_groups(const Evidence& evidence, const std::vector<RateMetric>& metrics, Ports ports) {
  const auto group_check = [&](const Evidence::ByName<RecordStore>& by_metric) {
    std::vector<PeerGroup> groups;
    for (const auto& [metric, measurements] : by_metric) {
      group_metric(metric, measurements, declaration_of(metric, metrics), evidence, ports, groups);
    }
    return groups;
  };
  std::vector<std::future<std::vector<PeerGroup>>> of_checks;
  for (const auto& [check, by_metric] : evidence.all_measurements()) {
    of_checks.push_back(std::async(std::launch::async | std::launch::deferred, group_check, std::cref(by_metric)));
  }
  std::vector<PeerGroup> groups;
  for (auto& of_check : of_checks) std::ranges::move(of_check.get(), std::back_inserter(groups));
  const double ranks_on_a_host = ranks_per_host(evidence);
  for (PeerGroup& group : groups) group.ranks_per_host = ranks_on_a_host;
  const std::vector<std::string>& checks = evidence.run().checks;
  const auto place = [&](const PeerGroup& group) {
    return std::tuple(std::find(checks.begin(), checks.end(), group.check), !group.on_gpu, is_latency(group.unit));
  };
  std::stable_sort(groups.begin(), groups.end(), [&](auto& left, auto& right) { return place(left) < place(right); });
  return groups;
}

}  // namespace clusterstress

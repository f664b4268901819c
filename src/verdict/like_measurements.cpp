#include "src/verdict/like_measurements.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "base/statistics.hpp"

namespace clusterstress {
namespace {

// In the order in which a title names them.
constexpr auto condition_labels =
    std::to_array<std::string_view>({"operation", "kernel", "work", "load", "precision", "scope", "group", "direction",
                                     "memory", "transport", "library", "statistic", "ranks", "gpus", "elements"});

bool is_on_gpu(const Measurement& measurement, const RankInfo& rank) {
  return rank.gpu && measurement.labels.text("device") != "cpu";
}

double size_of(const Measurement& measurement) {
  const double size = measurement.labels.number(measurement.labels.has("bytes") ? "bytes" : "n").value_or(0);
  return std::isfinite(size) ? size : 0;
}

Fields conditions_of(const Measurement& measurement, Ports ports) {
  std::array<std::string_view, condition_labels.size()> values;
  for (const auto& [key, value] : measurement.labels.entries()) {
    const auto* const known = std::find(condition_labels.begin(), condition_labels.end(), key);
    if (known != condition_labels.end()) values[known - condition_labels.begin()] = value;
  }
  Fields conditions;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!values[i].empty()) conditions.set(Field(condition_labels[i], values[i]));
  }
  if (ports == Ports::apart && measurement.labels.has("port"))
    conditions.set({"port", measurement.labels.text("port")});
  return conditions;
}

void keep_largest_sizes(LikeRates& group) {
  std::unordered_map<int, double> largest;
  for (const Measurement* member : group.members)
    largest[member->rank] = std::max(largest[member->rank], size_of(*member));
  std::erase_if(group.members, [&](const Measurement* member) { return size_of(*member) < largest[member->rank]; });
  std::vector<double> sizes;
  sizes.reserve(largest.size());
  for (const auto& [rank, size] : largest) sizes.push_back(size);
  group.size = median(std::move(sizes));
}

void group_metric(const Evidence::Measurements& measurements, const Evidence& evidence, Ports ports,
                  std::vector<LikeRates>& groups) {
  std::map<std::tuple<bool, std::string_view, std::string_view, Fields>, std::size_t> known;
  for (const Measurement& each : measurements) {
    if (!is_rate(each.unit) && !is_latency(each.unit)) continue;
    const RankInfo& rank = evidence.rank(each.rank);
    const bool on_gpu = is_on_gpu(each, rank);
    const std::string& hardware = on_gpu ? rank.gpu_class : rank.cpu_class;
    const auto [entry, is_new] =
        known.try_emplace({on_gpu, hardware, each.unit, conditions_of(each, ports)}, groups.size());
    if (is_new)
      groups.push_back({each.check, each.metric, each.unit, hardware, on_gpu, std::get<Fields>(entry->first)});
    groups[entry->second].members.push_back(&each);
  }
}

}  // namespace

std::string LikeRates::title() const {
  std::string text = metric;
  std::replace(text.begin(), text.end(), '_', ' ');
  for (const auto& [key, value] : conditions.entries()) {
    if (key == "gpus" && value != "1") text.append(", ").append(value).append(" at once");
    if (key == "ranks" && conditions.text("group") == "block") text.append(", ").append(value).append(" ranks");
    if (key != "gpus" && key != "ranks" && key != "elements") text.append(" ").append(value);
  }
  return text;
}

double LikeRates::median_rate() const {
  std::vector<double> rates;
  rates.reserve(members.size());
  for (const Measurement* member : members) rates.push_back(std::isfinite(member->value) ? member->value : 0);
  return median(std::move(rates));
}

std::vector<LikeRates> group_like_rates(const Evidence& evidence, Ports ports) {
  std::vector<LikeRates> groups;
  for (const auto& [check, metrics] : evidence.all_measurements()) {
    for (const auto& [metric, measurements] : metrics) group_metric(measurements, evidence, ports, groups);
  }
  std::for_each(groups.begin(), groups.end(), keep_largest_sizes);
  std::erase_if(groups, [](const LikeRates& group) { return group.members.empty(); });

  const std::vector<std::string>& checks = evidence.run().checks;
  const auto place = [&](const LikeRates& group) {
    return std::tuple(std::find(checks.begin(), checks.end(), group.check), !group.on_gpu, is_latency(group.unit));
  };
  std::stable_sort(groups.begin(), groups.end(), [&](auto& left, auto& right) { return place(left) < place(right); });
  return groups;
}

bool is_rate(std::string_view unit) { return unit.ends_with("/s"); }

bool is_latency(std::string_view unit) { return unit == "us"; }

std::string component_of(const Measurement& measurement, const Evidence& evidence) {
  if (measurement.labels.has("port")) return measurement.labels.string("port");
  if (measurement.labels.has("pci")) return gpu_component(measurement.labels.text("pci"));
  const RankInfo& rank = evidence.rank(measurement.rank);
  return is_on_gpu(measurement, rank) ? gpu_component(rank.gpu->pci) : cpu_component(rank);
}

bool speed_counts(const Measurement& measurement, const Evidence& evidence) {
  const RankInfo& rank = evidence.rank(measurement.rank);
  return rank.gpu_sharers <= 1 && !rank.shares_cpus;
}

}  // namespace clusterstress

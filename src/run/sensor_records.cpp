#include "src/run/sensor_records.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "base/text.hpp"
#include "topology/sensors/host_sensors.hpp"

namespace clusterstress {
namespace {

constexpr std::size_t most_series_points = 24;

using Values = std::vector<double>;
using Quantity = const Reading<double>& (*)(const Sample&);

const Reading<double>& gpu_temperature(const Sample& sample) { return sample.gpu.temperature_c; }
const Reading<double>& gpu_memory_temperature(const Sample& sample) { return sample.gpu.memory_temperature_c; }
const Reading<double>& gpu_power(const Sample& sample) { return sample.gpu.power_w; }
const Reading<double>& gpu_clock(const Sample& sample) { return sample.gpu.clock_mhz; }
const Reading<double>& gpu_use(const Sample& sample) { return sample.gpu.use_percent; }
const Reading<double>& cpu_temperature(const Sample& sample) { return sample.cpu_temperature_c; }

Values known_values(std::span<const Sample> samples, Quantity quantity) {
  Values values;
  for (const Sample& sample : samples) {
    if (quantity(sample).known()) values.push_back(*quantity(sample));
  }
  return values;
}

double mean(const Values& values) { return std::reduce(values.begin(), values.end()) / values.size(); }
double highest(const Values& values) { return *std::max_element(values.begin(), values.end()); }

Seconds time_covered(const std::vector<Sample>& samples) {
  Seconds total{};
  for (const Sample& sample : samples) total += sample.interval;
  return total;
}

void record_slowdown(const std::vector<Sample>& samples, Recorder& recorder) {
  const auto count = [&](bool Throttling::*reason) {
    return std::count_if(samples.begin(), samples.end(),
                         [&](const Sample& sample) { return sample.gpu.throttling.value_or({}).*reason; });
  };
  const auto thermal = count(&Throttling::thermal_slowdown);
  const auto power_brake = count(&Throttling::power_brake);
  const auto hardware = count(&Throttling::hardware_slowdown);
  if (thermal + power_brake + hardware == 0) return;
  recorder.note(
      "gpu_slowdown",
      {{"samples", samples.size()}, {"thermal", thermal}, {"power_brake", power_brake}, {"hardware", hardware}});
}

}  // namespace

bool speaks_for_gpu(const Station& station, const std::string& pci) {
  const auto user = std::find_if(station.roster.begin(), station.roster.end(), [&](const RankInfo& rank) {
    return rank.gpu && rank.gpu->pci == pci && rank.host == station.me.host;
  });
  return user == station.roster.end() ? station.me.local_rank == 0 : user->rank == station.me.rank;
}

Fields clock_policy_labels(const Station& station, const std::string& sysfs_root) {
  const std::vector<int>& cores = station.host->cores();
  const Reading<ClockPolicy> policy = read_clock_policy(sysfs_root, cores.empty() ? 0 : cores.front());
  if (!policy.known()) return {};
  return {{"governor", policy->governor}, {"min_mhz", policy->lowest_mhz}, {"max_mhz", policy->highest_mhz}};
}

void record_xid(const XidEvent& event, std::string_view when, Recorder& recorder) {
  recorder.note("xid", {{"when", when},
                        {"switch", event.from_switch},
                        {"pci", event.pci},
                        {"code", event.code},
                        {"fatal", event.fatal},
                        {"count", event.count},
                        {"line", event.line}});
}

void record_gpu_samples(const std::vector<Sample>& samples, Recorder& recorder) {
  if (const Values values = known_values(samples, gpu_temperature); !values.empty()) {
    Fields labels;
    const Values memory = known_values(samples, gpu_memory_temperature);
    if (!memory.empty()) labels.set(Field("memory_c", highest(memory)));
    recorder.measure("gpu_temperature", highest(values), "C", labels);
  }
  if (const Values values = known_values(samples, gpu_power); !values.empty()) {
    recorder.measure("gpu_power", mean(values), "W");
  }
  if (const Values values = known_values(samples, gpu_clock); !values.empty()) {
    const auto capped = std::count_if(samples.begin(), samples.end(), [](const Sample& sample) {
      return sample.gpu.throttling.value_or({}).power_cap;
    });
    recorder.measure("gpu_clock", mean(values), "MHz", {{"power_capped_percent", 100 * capped / std::ssize(samples)}});
  }
  if (const Values values = known_values(samples, gpu_use); !values.empty()) {
    recorder.measure("gpu_use", mean(values), "%");
  }
  record_slowdown(samples, recorder);
}

void record_cpu_samples(const std::vector<Sample>& samples, const Fields& clock_policy, Recorder& recorder) {
  if (const Values values = known_values(samples, cpu_temperature); !values.empty()) {
    recorder.measure("cpu_temperature", highest(values), "C");
  }
  std::map<std::string, double> joules;
  Seconds metered{};
  for (const Sample& sample : samples) {
    if (!sample.package_joules.known()) continue;
    for (const auto& [package, used] : *sample.package_joules) joules[package] += used;
    metered += sample.interval;
  }
  for (const auto& [package, used] : joules) {
    recorder.measure("cpu_power", used / metered.count(), "W", Fields(clock_policy).set(Field("package", package)));
  }
}

void record_series(const std::vector<Sample>& samples, Recorder& recorder) {
  const std::size_t points = std::min(samples.size(), most_series_points);
  const auto record = [&](const char* device, const char* metric, const char* unit, Quantity quantity,
                          double (*summarise)(const Values&)) {
    std::vector<std::string> texts;
    for (std::size_t point = 0; point < points; ++point) {
      const std::size_t first = point * samples.size() / points;
      const std::size_t end = (point + 1) * samples.size() / points;
      const Values values = known_values(std::span(samples).subspan(first, end - first), quantity);
      // A gap repeats the point before it, which keeps the later ones in their places.
      if (!values.empty()) texts.push_back(fmt::format("{:.0f}", summarise(values)));
      if (values.empty() && !texts.empty()) texts.push_back(texts.back());
    }
    if (texts.size() < 2) return;
    recorder.note("series", {{"metric", metric},
                             {"unit", unit},
                             {"device", device},
                             {"step_s", time_covered(samples).count() / static_cast<double>(points)},
                             {"values", join(texts, " ")}});
  };
  record("gpu", "temperature", "C", gpu_temperature, highest);
  record("gpu", "power", "W", gpu_power, mean);
  record("gpu", "clock", "MHz", gpu_clock, mean);
  record("cpu", "temperature", "C", cpu_temperature, highest);
}

}  // namespace clusterstress

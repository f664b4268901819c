#include "src/cli/burn_lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "src/checks/burn/records.hpp"

namespace clusterstress {
namespace {

struct DeviceLine {
  int rank = 0;
  std::string host;
  std::string component;
  std::string number;  // Empty for CPUs.
  std::uint64_t results = 0;
  double gflops = 0;
  std::uint64_t errors = 0;
  std::string temperature = "--";
  bool is_faulty = false;
  bool is_in_doubt = false;
};

// A lone process lists its GPUs under CUDA's numbers. Otherwise they are numbered in the order of ranks.
std::vector<DeviceLine> list_devices(const Evidence& evidence) {
  std::map<int, std::vector<const burn_check::ListedGpu*>> listed;  // By the ranks that are alone on their hosts.
  for (const auto& gpu : evidence.all<burn_check::ListedGpu>()) listed[gpu.origin.rank].push_back(&gpu);
  std::vector<DeviceLine> devices;
  int gpus = 0;
  for (const auto& [number, rank] : evidence.ranks()) {
    if (!listed.contains(number)) {
      devices.push_back({number, rank.host, device_component(rank), rank.gpu ? std::to_string(gpus++) : ""});
    }
    for (const burn_check::ListedGpu* gpu : listed[number]) {
      const int shown = evidence.run().ranks == 1 ? gpu->number : gpus++;
      devices.push_back({number, rank.host, gpu->component, std::to_string(shown)});
    }
  }
  return devices;
}

void add_figures(const Evidence& evidence, std::vector<DeviceLine>& devices) {
  std::map<std::pair<int, std::string>, DeviceLine*> index;
  for (DeviceLine& device : devices) index[{device.rank, device.component}] = &device;
  DeviceLine unlisted;
  const auto find = [&](int rank, const std::string& component) -> DeviceLine& {
    return *index.try_emplace({rank, component}, &unlisted).first->second;
  };
  for (const auto& round : evidence.all<burn_check::DeviceRound>()) {
    if (round.round > 0) continue;
    DeviceLine& device = find(round.origin.rank, round.component);
    if (round.temperature_c.known()) device.temperature = fmt::format("{} C", *round.temperature_c);
    device.results += round.checked_results();
    for (const auto& result : round.precisions) device.gflops += result ? result->gflops : 0;
  }
  for (const Recorded<WrongProduct>& error : evidence.all<WrongProduct>()) {
    find(error.origin.rank, error.component).errors = error.mismatch.count;
  }
}

// A stall is held against the rank's own GPU, but its message names the one at fault where the rank drove several.
void add_blame(const Finding& finding, std::vector<DeviceLine>& devices) {
  const auto is_on_its_host = [&](const DeviceLine& device) {
    return std::count(finding.hosts.begin(), finding.hosts.end(), device.host) != 0;
  };
  const auto named = std::find_if(devices.begin(), devices.end(), [&](const DeviceLine& device) {
    return is_on_its_host(device) && finding.message.ends_with(device.component);
  });
  const std::string& component = named == devices.end() ? finding.component : named->component;
  for (DeviceLine& device : devices) {
    const bool is_culprit = is_on_its_host(device) && device.component == component;
    const bool is_failure = finding.severity == Severity::fail;
    if (is_failure && is_culprit) device.is_faulty = true;
    if (is_failure ? finding.hosts.empty() : is_culprit && finding.code == "burn.slow_unconfirmed") {
      device.is_in_doubt = true;
    }
  }
}

}  // namespace

std::string render_burn_lines(const Report& report) {
  std::vector<DeviceLine> devices = list_devices(*report.evidence);
  add_figures(*report.evidence, devices);
  for (const Finding& finding : report.findings) add_blame(finding, devices);
  std::erase_if(devices, [](const DeviceLine& device) {
    return !device.is_faulty && (device.results == 0 || device.is_in_doubt);
  });

  std::vector<std::string> work;
  std::vector<std::string> errors;
  std::vector<std::string> temperatures;
  std::string verdicts;
  for (const DeviceLine& device : devices) {
    work.push_back(fmt::format("{} ({:.0f} Gflop/s)", device.results, device.gflops));
    errors.push_back(fmt::format("{}{}", device.errors, device.errors == 0 ? "" : "  (WARNING!)"));
    temperatures.push_back(device.temperature);
    verdicts += fmt::format("\t{}: {}\n", device.number.empty() ? device.component : "GPU " + device.number,
                            device.is_faulty ? "FAULTY" : "OK");
  }
  const std::string progress = fmt::format("100.0%  proc'd: {}   errors: {}   temps: {}\ndone\n", join(work, " - "),
                                           join(errors, " - "), join(temperatures, " - "));
  const auto gpus = std::count_if(devices.begin(), devices.end(), [](auto& device) { return !device.number.empty(); });
  return fmt::format("{}\nTested {} GPUs:\n{}", report.complete && !devices.empty() ? progress : "", gpus, verdicts);
}

}  // namespace clusterstress

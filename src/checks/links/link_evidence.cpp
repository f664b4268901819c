#include "src/checks/links/link_evidence.hpp"

#include <algorithm>

namespace clusterstress::links_check {

std::optional<LastRun> LastRun::read(const Evidence& evidence) {
  const auto& plans = evidence.all<LinkPlan>();
  if (plans.empty()) return std::nullopt;
  LastRun run{*std::ranges::max_element(plans, {}, [](const auto& any) { return any.origin.time_s; }),
              !evidence.all<LinkRounds>().empty()};
  run.fabric.reserve(evidence.packed<FabricPort>().size());
  evidence.each<FabricPort>([&](FabricPort& port, const PackedRecord& record) {
    if (run.includes(record.origin())) run.fabric.push_back(std::move(port));
  });
  const auto take = [&](const auto& recorded, Trials& trials) {
    for (const auto& trial : recorded) {
      const int highest = std::max({trial.pair.first, trial.pair.second, trial.damaged_source});
      if (run.includes(trial.origin) && highest < std::ssize(run.fabric)) trials.push_back(trial);
    }
  };
  take(evidence.all<Trial>(), run.trials);
  take(evidence.all<AdapterTrial>(), run.adapter_trials);
  if (std::ranges::any_of(run.trials, &Trial::by_turns)) {
    run.crowding = find_crowding(run.fabric, run.trials);
    drop_crowded_screens(run.trials);
  }
  std::map<std::pair<int, std::string_view>, const Recorded<LinkPath>*> by_rank_and_port;
  for (const Recorded<LinkPath>& path : evidence.all<LinkPath>())
    by_rank_and_port[{path.origin.rank, path.port}] = &path;
  for (const FabricPort& port : run.fabric) run.paths.push_back(by_rank_and_port[{port.rank, port.name}]);
  return run;
}

const LinkPath& LinkEvidence::path_of(int port) const {
  static const LinkPath none;
  if (paths[port] == nullptr) return none;
  return *paths[port];
}

Finding& LinkEvidence::blame(const FindingKind& kind, int port, const std::string& message, Findings& findings) const {
  const FabricPort& info = fabric[port];
  std::string far_port = info.leaf;
  if (!info.leaf_port.empty()) far_port += " port " + info.leaf_port;
  Finding& finding =
      findings.blame(kind, {"links", info.host, info.rank, plan.origin.cycle, plan.origin.time_s}, info.name,
                     message + history.counters(info.host, info.name) +
                         (far_port.empty() ? "" : "; its cable ends at switch " + far_port));
  finding.identity = history.state(info.host, info.name);
  if (!far_port.empty()) finding.identity.set(Field("switch", far_port));
  return finding;
}

}  // namespace clusterstress::links_check

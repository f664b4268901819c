// Whether the ranks were placed so that the run tests what it claims to.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "src/records/job_records.hpp"
#include "src/verdict/general_judges.hpp"
#include "topology/inventory/cpu_set.hpp"

namespace clusterstress {
namespace {

constexpr FindingKind gpu_without_rank{gpu_without_rank_code, Severity::warn,
                                       "A node had fewer ranks than GPUs, so some GPUs were not tested.",
                                       "Start one rank for each GPU."};
constexpr FindingKind gpu_hidden{
    "placement.gpu_hidden", Severity::warn, "The PCI bus has a GPU that CUDA showed to no rank, so it was not tested.",
    "Ask the scheduler for all of the node's GPUs and unset CUDA_VISIBLE_DEVICES. If the GPU stays hidden, see the "
    "health check's findings."};
constexpr FindingKind no_usable_gpu{
    "placement.no_usable_gpu", Severity::setup,
    "The PCI bus shows an NVIDIA GPU, or --device gpu was given, but CUDA offers none. The CPUs do not stand in.",
    "Check the driver with nvidia-smi, the job's GPU allocation, and that the build has CUDA (--version). To test only "
    "the CPUs, pass --device cpu."};
constexpr FindingKind oversubscribed{"placement.oversubscribed", Severity::warn,
                                     "A node had more ranks than cores. Results were checked, but the compute speed of "
                                     "ranks that shared was not judged.",
                                     "Start no more ranks on a node than it has cores, or allow the job more of them."};
constexpr FindingKind overlapping_cpus{
    "placement.overlapping_cpus", Severity::setup,
    "Ranks ended up on the same CPUs although the job was allowed enough for all.",
    "Turn the launcher's binding off (mpirun --bind-to none, srun --cpu-bind=none), and check the tasks' cpusets."};
constexpr FindingKind idle_cores{"placement.idle_cores", Severity::warn,
                                 "A socket had neither a GPU nor a rank to spare, so its cores were not tested.",
                                 "Start one more rank for each such socket."};
constexpr FindingKind same_host_name{"placement.same_host_name", Severity::setup,
                                     "Several machines have one host name, so a finding could name the wrong one.",
                                     "Give each node a name of its own."};
constexpr FindingKind no_inventory{"placement.no_inventory", Severity::setup,
                                   "hwloc could not read a node's topology, so its ranks were placed blindly.",
                                   "Run lstopo on the node, and unset any HWLOC_ variables."};

void advise_launch(Finding& finding, const Recorded<Coverage>& coverage) {
  finding.action = fmt::format(
      "Start {0} ranks on each node: mpirun --map-by ppr:{0}:node --bind-to none clusterstress, or srun "
      "--ntasks-per-node={0} clusterstress.",
      coverage.ranks_to_cover);
}

Finding& raise_on_host(const FindingKind& kind, const Origin& origin, std::string message, Findings& findings) {
  return findings.raise(kind, placement_phase, {origin.host}, "", std::move(message));
}

void judge_gpus(const Recorded<Coverage>& coverage, const RunInfo& run, bool one_rank_suffices, Findings& findings) {
  const std::vector<std::string>& unowned = coverage.unowned_gpus;
  const std::vector<std::string>& hidden = coverage.hidden_gpus;
  if (!coverage.wants_gpus) {
    if (!hidden.empty()) findings.not_tested.emplace_back("GPUs: --device cpu was given");
    return;
  }
  if (coverage.why_no_gpu) {
    const std::string need =
        hidden.empty() ? "--device gpu was given" : "the PCI bus shows " + counted(hidden.size(), "NVIDIA GPU");
    raise_on_host(no_usable_gpu, coverage.origin,
                  fmt::format("{}, but none can be used: {}", need, *coverage.why_no_gpu), findings);
    return;
  }
  if (one_rank_suffices) return;

  const std::size_t visible = coverage.visible_gpus;
  const auto report = [&](const FindingKind& kind, const std::vector<std::string>& gpus, const char* fate) -> Finding& {
    const std::string message = fmt::format("{} {}: {}", counted(gpus.size(), "GPU"), fate, join(gpus, ","));
    // A front end tests what it is given, and no more.
    if (!run.front_end) findings.incomplete.push_back({placement_phase, coverage.origin.host, message});
    Finding& finding = raise_on_host(kind, coverage.origin, message, findings);
    finding.measured = counted(visible - std::min(visible, unowned.size()), "GPU") + " tested";
    finding.expected = counted(visible + hidden.size(), "GPU");
    return finding;
  };
  if (!unowned.empty()) advise_launch(report(gpu_without_rank, unowned, "had no rank"), coverage);
  if (!hidden.empty()) {
    Finding& finding = report(gpu_hidden, hidden, "could be seen by no rank");
    // Where each task is shown only its own GPU, too few ranks look like this.
    if (coverage.ranks < visible + hidden.size()) {
      advise_launch(finding, coverage);
      finding.action += fmt::format(" {}", gpu_hidden.action);
    }
  }
}

void judge_cores(const Recorded<Coverage>& coverage, Findings& findings) {
  const bool shares_threads = coverage.ranks > coverage.allowed_cpus;
  if (coverage.ranks > coverage.allowed_cores) {
    const std::string room =
        shares_threads ? counted(coverage.allowed_cpus, "CPU") : counted(coverage.allowed_cores, "core");
    Finding& finding = raise_on_host(oversubscribed, coverage.origin,
                                     fmt::format("{} ranks share {}", coverage.ranks, room), findings);
    finding.measured = counted(coverage.ranks, "rank");
    finding.expected = "at most " + counted(coverage.allowed_cores, "rank");
    findings.not_tested.emplace_back("compute speed of ranks that share a core: there are more ranks than cores");
  }
  if (coverage.used_cores < coverage.allowed_cores) {
    const std::string message =
        fmt::format("{} of {} cores had no rank", coverage.allowed_cores - coverage.used_cores, coverage.allowed_cores);
    advise_launch(raise_on_host(idle_cores, coverage.origin, message, findings), coverage);
    findings.not_tested.push_back("some cores: " + message);
  }
  if (coverage.allowed_cores < coverage.cores) {
    findings.not_tested.push_back(
        fmt::format("some cores: the job was allowed {} of a node's {}", coverage.allowed_cores, coverage.cores));
  }
}

CpuSet mask_of(const RankInfo& rank) {
  try {
    return parse_cpu_list(rank.cpus);
  } catch (const SetupError&) {
    return {};  // A damaged journal.
  }
}

void judge_masks(const Recorded<Coverage>& coverage, const std::vector<const RankInfo*>& machine, Findings& findings) {
  if (coverage.ranks > coverage.allowed_cpus) return;
  CpuSet used;
  CpuSet shared;
  for (const RankInfo* rank : machine) {
    const CpuSet mask = mask_of(*rank);
    shared |= used & mask;
    used |= mask;
  }
  std::vector<int> sharers;
  for (const RankInfo* rank : machine) {
    if (shared.any() && rank->host == coverage.origin.host && overlap(mask_of(*rank), shared))
      sharers.push_back(rank->rank);
  }
  if (sharers.empty()) return;
  const std::string message = fmt::format("ranks share CPUs {} although {} CPUs were allowed for {} ranks",
                                          format_cpu_list(shared), coverage.allowed_cpus, coverage.ranks);
  raise_on_host(overlapping_cpus, coverage.origin, message, findings).ranks = sharers;
}

std::string_view machine_of(const RankInfo& rank) { return rank.boot_id.empty() ? rank.host : rank.boot_id; }

void judge_placement(const Evidence& evidence, const std::vector<std::string>& checks_without_load,
                     Findings& findings) {
  std::map<std::string_view, std::vector<const RankInfo*>> machines;
  std::map<std::string, std::set<std::string_view>> machines_named;
  for (const auto& [number, rank] : evidence.ranks()) {
    machines[machine_of(rank)].push_back(&rank);
    machines_named[rank.host].insert(machine_of(rank));
  }
  for (const auto& [host, named] : machines_named) {
    if (named.size() > 1)
      findings.raise(same_host_name, placement_phase, {host}, "",
                     fmt::format("{} machines have this name", named.size()));
  }
  for (const Recorded<NoInventory>& failure : evidence.all<NoInventory>())
    raise_on_host(no_inventory, failure.origin, failure.reason, findings);

  // A check without load sees a whole node from one rank, and a lone rank of a front end drives all its GPUs.
  const RunInfo& run = evidence.run();
  const auto is_without_load = [&](const std::string& check) { return contains(checks_without_load, check); };
  const bool one_rank_suffices =
      (!run.checks.empty() && std::ranges::all_of(run.checks, is_without_load)) || (run.front_end && run.ranks == 1);
  for (const Recorded<Coverage>& coverage : evidence.all<Coverage>()) {
    judge_gpus(coverage, run, one_rank_suffices, findings);
    if (one_rank_suffices) continue;
    judge_cores(coverage, findings);
    judge_masks(coverage, machines[machine_of(evidence.rank(coverage.origin.rank))], findings);
  }
}

}  // namespace

Judge placement_judge(std::vector<std::string> checks_without_load) {
  const auto examine = [checks = std::move(checks_without_load)](const Evidence& evidence, const Site&,
                                                                 Findings& findings) {
    judge_placement(evidence, checks, findings);
  };
  return {examine,
          {&gpu_without_rank, &gpu_hidden, &no_usable_gpu, &oversubscribed, &overlapping_cpus, &idle_cores,
           &same_host_name, &no_inventory}};
}

}  // namespace clusterstress

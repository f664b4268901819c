#include "src/checks/burn/check.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "src/checks/burn/records.hpp"
#include "src/checks/common/burn_load.hpp"

namespace clusterstress::burn_check {
namespace {

std::vector<std::string> precision_names() {
  std::vector<std::string> names;
  names.reserve(all_precisions.size());
  for (const Precision precision : all_precisions) names.emplace_back(name_of(precision));
  return names;
}

void add_options(CommandLine& line, Options& options) {
  BurnOptions& own = options.of<BurnOptions>();
  line.group("Burn");
  line.option("--burn-seconds", "S", "The burn's time, over all precisions",
              [&](auto& text) { own.time = parse_duration(text); });
  line.option("--precisions", "A,B", "Of fp64,fp32,tf32,fp16,bf16,fp8,int8,fp4 (default: all that a device has)",
              [&](auto& text) {
                own.precisions = parse_list(text);
                for (auto& name : own.precisions) one_of(name, precision_names());
              });
}

std::string why_skipped(const Options& options, const JobSize& job) {
  const bool has_gpu = job.ranks_with_gpus > 0;
  const bool suits_cpus = chosen_precisions(options).front() <= Precision::fp32;
  return has_gpu || suits_cpus ? "" : "CPUs burn in fp64 and fp32 alone, and --precisions names neither";
}

std::vector<std::string> left_out(const Options& options) {
  const std::vector<std::string>& chosen = options.of<BurnOptions>().precisions;
  std::vector<std::string> names = precision_names();
  std::erase_if(names, [&](const std::string& name) { return chosen.empty() || contains(chosen, name); });
  return names;
}

// These variables tell cuBLAS to compute in another precision than the one that it is asked for.
void refuse_precision_overrides(const CheckContext& context) {
  if (!context.self.info.gpu) return;
  for (const std::string name :
       {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATE_DOUBLE_PRECISION"}) {
    const std::string value = environment_variable(name.c_str());
    if (value.empty() || (value == "0" && name.starts_with("CUBLAS"))) continue;
    throw SetupError(name + " changes the arithmetic of cuBLAS, so a healthy GPU would seem wrong or slow; unset it");
  }
}

// The devices on which a rank did some work, as pairs of the rank and the device's component.
using Devices = std::set<std::pair<int, std::string>>;

std::set<int> ranks_that_burnt_every_device(const Evidence& evidence, const Devices& burnt) {
  std::set<int> without_cpu_precisions;
  for (const Recorded<NotTested>& note : evidence.all<NotTested>()) {
    if (note.what == cpu_burn) without_cpu_precisions.insert(note.origin.rank);
  }
  const bool has_gpus = std::ranges::any_of(evidence.ranks(), [](auto& each) { return each.second.gpu.has_value(); });
  const bool burns_only_gpus = evidence.run().front_end && has_gpus;

  std::set<int> ranks;
  for (const auto& [number, rank] : evidence.ranks()) {
    const bool has_spare_cores = !rank.gpu || (rank.cores > 1 && !rank.shares_cpus);  // One core feeds the GPU.
    const bool burns_cores = has_spare_cores && !burns_only_gpus && !without_cpu_precisions.contains(number);
    if (burns_cores && !burnt.contains({number, cpu_component(rank)})) continue;
    if (!rank.gpu || burnt.contains({number, device_component(rank)})) ranks.insert(number);
  }
  for (const Recorded<ListedGpu>& gpu : evidence.all<ListedGpu>()) {
    if (!burnt.contains({gpu.origin.rank, gpu.component})) ranks.erase(gpu.origin.rank);
  }
  return ranks;
}

std::set<int> ranks_that_checked_products(const Evidence& evidence) {
  Devices burnt;
  evidence.each<RoundOutline>([&](const DeviceRound& round, const PackedRecord& record) {
    if (round.round == 0 && round.checked_results() > 0) burnt.emplace(record.rank, round.component);
  });
  return ranks_that_burnt_every_device(evidence, burnt);
}

std::set<int> ranks_that_measured_rates(const Evidence& evidence) {
  Devices burnt;
  std::optional<std::tuple<int, DeviceKind, std::string>> latest;  // A device's rates come together.
  evidence.each_measured<GemmRate>([&](const GemmRate& rate, const PackedRecord& record) {
    if (record.value <= 0 || latest == std::tie(record.rank, rate.device, rate.pci)) return;
    latest.emplace(record.rank, rate.device, rate.pci);
    const RankInfo& rank = evidence.rank(record.rank);
    burnt.emplace(record.rank, rate.pci.empty() ? device_component(rank, rate.device) : gpu_component(rate.pci));
  });
  return ranks_that_burnt_every_device(evidence, burnt);
}

}  // namespace

Check describe() {
  return {.name = "burn",
          .summary = "Matrix products in every precision on all GPUs and cores, each result checked bit for bit",
          .seconds = {.quick = 15, .standard = 140, .acceptance = 1800, .soak = 390},
          .add_options = add_options,
          .chosen_time = [](const Options& options) { return options.of<BurnOptions>().time; },
          .why_skipped = why_skipped,
          .preflight = refuse_precision_overrides,
          .run = measure,
          .left_out = left_out,
          .rules = {.judges = {judge(), drift_judge()},
                    .proofs = {{"checked matrix products", ranks_that_checked_products},
                               {"its GEMM rates", ranks_that_measured_rates}},
                    .rates = {rate_metric<GemmRate>()},
                    .was_in_first_release = true},
          .report = {.shows_gpu_power = true}};
}

}  // namespace clusterstress::burn_check

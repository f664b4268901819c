// The burn behind gpu-burn's command line.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "collectives/world/launch.hpp"
#include "src/checks/burn/check.hpp"
#include "src/checks/burn/measure.hpp"
#include "src/checks/burn/records.hpp"
#include "src/cli/burn_lines.hpp"
#include "src/cli/catalogue.hpp"
#include "src/cli/commands.hpp"
#include "src/cli/run_options.hpp"
#include "src/cli/shown_gpus.hpp"
#include "src/report/report_files.hpp"
#include "src/run/job.hpp"
#include "src/run/sensor_summary.hpp"
#include "src/verdict/general_judges.hpp"
#include "topology/sensors/nvml.hpp"

namespace clusterstress {
namespace {

constexpr const char* burn_examples = R"(Examples:
  clusterstress burn -d 3600        Every GPU of this node in fp64, for an hour
  clusterstress burn -tc -i 2 60    The tensor cores of GPU 2, for a minute
  srun clusterstress burn 600       One rank for each GPU of a cluster, judged against each other

Exit status: 0 all OK, 1 something is FAULTY, 2 usage or set-up, 3 incomplete. Standard error says why.)";

struct BurnRequest {
  bool doubles = false;
  bool tensor_cores = false;
  bool list = false;
  double memory_share = gpu_memory_share;
  std::optional<std::size_t> memory_bytes;
  std::optional<int> gpu;

  // In the order of preference. Tensor cores before Ampere have fp16 alone.
  std::vector<Precision> precisions() const {
    if (doubles) return {Precision::fp64};
    if (tensor_cores) return {Precision::tf32, Precision::fp16, Precision::fp32};
    return {Precision::fp32};
  }
};

void add_flags(CommandLine& line, BurnRequest& request, Options& options) {
  line.option("seconds", "SECONDS", "How long to burn (default 10)",
              [&](auto& text) { options.of<BurnOptions>().time = parse_duration(text); });
  line.flag("-d", request.doubles, "Use fp64 in place of fp32");
  line.flag("--tc", request.tensor_cores, "Or -tc. Use the tensor cores: tf32, or fp16 before Ampere");
  line.option("-m", "MB|N%", "How much memory to use (default 90% of what is free)", [&](const std::string& text) {
    request.memory_bytes.reset();
    if (text.ends_with('%')) {
      request.memory_share = number_in(text.substr(0, text.size() - 1), 1.0, 100.0) / 100;
    } else {
      request.memory_bytes = MiB * number_in<std::size_t>(text, 8, 1 << 30);
    }
  });
  line.option("-i", "GPU", "Burn only the GPU of this number",
              [&](auto& text) { request.gpu = number_in(text, 0, 1023); });
  line.may_differ({"-i", "-m"});
  line.flag("-l", request.list, "List the GPUs");
  line.option("-c", "FILE", "Ignored: the comparison is built in", [](auto&) {});
  line.option("--stts", "T", "Or -stts. Ignored: see --stall-timeout", [](auto&) {});
}

void list_gpus() {
  const auto gpus = visible_gpus();
  if (!gpus.known() || gpus->empty()) throw SetupError("CUDA shows no GPU: " + (gpus.known() ? "none" : gpus.reason()));
  for (std::size_t number = 0; number < gpus->size() && speaks_for_the_job(); ++number) {
    const GpuIdentity& gpu = (*gpus)[number];
    const auto sensors = open_gpu_sensors(gpu);
    const Reading<std::uint64_t> bytes = sensors.known() ? (*sensors)->condition().memory_bytes : Unknown{};
    fmt::print("ID {}: {}, {}MB\n", number, gpu.name,
               (bytes.known() ? *bytes : open_gpu(gpu)->free_bytes()) / 1'000'000);
  }
}

bool is_alone_on_its_host(const RankContext& self) {
  return std::ranges::count(self.neighbours, self.info.host, &RankInfo::host) == 1;
}

// The only rank of a host drives every GPU that it can see. One that will not open must not keep the others cold.
void add_every_gpu(const CheckContext& context, const BurnRequest& request,
                   std::vector<std::unique_ptr<Device>>& opened, std::vector<BurnTarget>& targets) {
  int number = request.gpu.value_or(0);
  for (const GpuIdentity& gpu : visible_gpus().value_or({})) {
    context.recorder.record(burn_check::ListedGpu{gpu_component(gpu.pci), number++});
    try {
      Device& device = gpu == context.self.info.gpu ? *context.self.gpu : *opened.emplace_back(open_gpu(gpu));
      targets.push_back(gpu_target(context, device, gpu, request.memory_share));
    } catch (const DeviceError& error) {
      context.recorder.record(burn_check::FailedGpu{gpu_component(gpu.pci), error.what()});
    }
    context.monitor.progress();
  }
}

// By PCI address. The run itself samples only the rank's own GPU.
std::map<std::string, Sampler> sample_other_gpus(const RankInfo& rank, const std::vector<BurnTarget>& targets) {
  std::map<std::string, Sampler> samplers;
  for (const BurnTarget& target : targets) {
    if (!target.gpu || target.gpu == rank.gpu) continue;
    const auto sensors = open_gpu_sensors(*target.gpu);
    if (sensors.known()) samplers.try_emplace(target.gpu->pci, *sensors, /*sysfs_root=*/"");
  }
  return samplers;
}

void burn_as_asked(const CheckContext& context, const BurnRequest& request) {
  const RankContext& self = context.self;
  std::vector<std::unique_ptr<Device>> opened;
  std::vector<BurnTarget> targets;
  context.attempt("the burn's set-up", [&] {
    if (context.options.device == DeviceChoice::cpu) {
      targets.push_back(cpu_target(context, std::min(request.memory_share, host_memory_share)).value());
    } else if (self.gpu && is_alone_on_its_host(self)) {
      add_every_gpu(context, request, opened, targets);
    } else if (self.gpu) {
      targets.push_back(gpu_target(context, *self.gpu, self.info.gpu.value(), request.memory_share));
    }
    for (BurnTarget& target : targets) {
      const std::size_t free_bytes = target.device->free_bytes();
      if (request.memory_bytes > free_bytes) {
        const std::string component = target.component;
        targets.clear();
        throw SetupError(fmt::format("-m: {} has only {} MB free", component, free_bytes / MiB));
      }
      target.setup.memory_bytes = request.memory_bytes.value_or(target.setup.memory_bytes);
      target.setup.precisions = request.precisions();
    }
  });
  std::map<std::string, Sampler> samplers = sample_other_gpus(self.info, targets);
  burn_check::run_burn(context, std::move(targets), 1);
  for (auto& [pci, sampler] : samplers) record_slowdown(sampler.take(), context.recorder, pci);
}

}  // namespace

int burn_command(const Arguments& arguments) {
  BurnRequest request;
  Job job{.catalogue = catalogue(), .checks = {burn_check::describe()}, .is_front_end = true};
  job.options.of<BurnOptions>().time = Seconds(10);
  CommandLine line("clusterstress burn", "Burns GPUs with gpu-burn's flags, and checks every result bit for bit.",
                   burn_examples);
  add_flags(line, request, job.options);
  add_job_options(line, job.options);
  Arguments respelt = arguments;  // CLI11 would read -tc as -t -c.
  for (std::string& word : respelt) {
    if (word == "-tc" || word == "-stts") word.insert(0, "-");
    if (word.starts_with("-stts")) word.replace(0, 5, "--stts=");
  }
  if (!line.parse(respelt)) return 0;
  if (request.list) {
    list_gpus();
    return 0;
  }
  if (request.gpu) show_only_gpus(*request.gpu, 1, "-i");
  if (job.options.device == DeviceChoice::automatic) job.options.device = DeviceChoice::gpu;

  job.checks.front().run = [&](const CheckContext& context) { burn_as_asked(context, request); };
  job.present = [](const Report& report, const std::string& folder) {
    // gpu-burn would have burnt them all, so the lines of the others must not stand alone.
    const bool left_gpus_cold = std::ranges::count(report.findings, gpu_without_rank_code, &Finding::code) > 0;
    if (report.verdict != Verdict::pass || left_gpus_cold)
      fmt::print(stderr, "{}", render_summary(report, catalogue().reports(), folder));
    fmt::print("{}", render_burn_lines(report));
  };
  job.settings = line.settings();
  return run_job(job);
}

}  // namespace clusterstress

#pragma once

#include <array>

#include "src/checks/common/records.hpp"
#include "src/records/key_prefix.hpp"
#include "src/records/metric.hpp"
#include "src/records/rank_info.hpp"

namespace clusterstress::burn_check {

// The NotTested::what of a rank whose cores have none of the chosen precisions.
inline constexpr const char* cpu_burn = "the burn of CPUs";

// A GPU's rate in the first round, or the sum over a rank's cores.
struct GemmRate {
  static constexpr Metric metric{"gemm_rate", "GFLOP/s"};
  Precision precision = Precision::fp64;
  DeviceKind device = DeviceKind::gpu;
  std::string pci;  // Only where one rank drives several GPUs.

  void fields(FieldTable& table) {
    table("precision", precision);
    table("device", device);
    table.if_set("pci", pci);
  }

  Conditions conditions() const {
    return {.labels = {{"precision", name_of(precision)}},
            .on_cpus = device == DeviceKind::cpu,
            .gpu_pci = pci,
            .is_headline = precision == Precision::fp64 || precision == Precision::bf16 || precision == Precision::fp8};
  }
};

// The rate in a device's worst interval as a share of its mean, in the precision where that is lowest.
struct WorstInterval {
  static constexpr Metric metric{"gemm_worst_interval", "%"};
  DeviceKind device = DeviceKind::gpu;

  void fields(FieldTable& table) { table("device", device); }
};

// The part of a DeviceRound that is about one precision.
struct PrecisionResult {
  double gflops = 0;
  double worst_gflops = 0;
  std::uint64_t results = 0;  // How many products were checked.
  std::string shape;
  std::string method;                     // The library and its algorithm.
  bool cut_to_fit = false;                // The matrices were made smaller to fit the memory, which costs speed.
  std::optional<double> preempted_share;  // CPUs only: how much of the time other processes held the cores.
  std::optional<std::uint64_t> digest;    // GPUs only, in the first round: a hash of the reference products.
  double stolen_share = 0;  // CPUs only: how much of the time the hypervisor gave the cores to other guests.
  std::optional<double> seconds;
  // Where a rank has several cores: each one's number, its rate, and how much of the time others held it.
  std::vector<int> cpus;
  std::vector<double> core_gflops;
  std::vector<int> core_preempted_percent;

  void fields(FieldTable& table, const KeyPrefix& prefix) {
    table(prefix + "gflops", gflops);
    table(prefix + "worst_gflops", worst_gflops);
    table(prefix + "results", results);
    table(prefix + "shape", shape);
    table.if_set(prefix + "method", method);
    table.if_set(prefix + "cut_to_fit", cut_to_fit);
    // It comes from the difference between two clocks, so it is not held to be positive.
    const KeyPrefix::Key share_key = prefix + "preempted_share";
    if (double* const share = table.section(share_key, preempted_share)) table.any_number(share_key, *share);
    table(prefix + "digest", digest);
    table.if_set(prefix + "stolen_share", stolen_share);
    table(prefix + "seconds", seconds);
    table.if_set(prefix + "cpus", cpus);
    table.if_set(prefix + "core_gflops", core_gflops);
    table.if_set(prefix + "core_preempted_percent", core_preempted_percent);
    table.require(core_gflops.size() == cpus.size() && core_preempted_percent.size() == cpus.size(), prefix + "cpus");
  }
};

// What a GPU, or a rank's cores, did in one round.
struct DeviceRound {
  static constexpr std::string_view kind = "burn";
  std::string component;
  DeviceKind device = DeviceKind::gpu;
  std::string device_class;
  bool shared = false;      // Other ranks took turns on the same hardware.
  bool is_virtual = false;  // The cores are those of a virtual machine.
  bool wrong = false;       // It has given a wrong result, in this round or an earlier one.
  Reading<double> limit_w = Unknown{};
  Reading<double> default_limit_w = Unknown{};
  Reading<double> temperature_c = Unknown{};
  int round = 0;  // 0 is the burn itself, and later rounds are retests.
  std::optional<std::size_t> memory_bytes;
  std::optional<double> fp32_peak_gflops;  // GPUs only.
  std::array<std::optional<PrecisionResult>, all_precisions.size()> precisions;

  std::optional<PrecisionResult>& in(Precision precision) { return precisions.at(static_cast<std::size_t>(precision)); }
  const std::optional<PrecisionResult>& in(Precision precision) const {
    return precisions.at(static_cast<std::size_t>(precision));
  }

  std::uint64_t checked_results() const {
    std::uint64_t sum = 0;
    for (const auto& result : precisions) sum += result ? result->results : 0;
    return sum;
  }

  void fields_of_device(FieldTable& table) {
    table("component", component);
    table("device", device);
    table("class", device_class);
    table("shared", shared);
    table.if_set("virtual", is_virtual);
    table("wrong", wrong);
    table.if_set("limit_w", limit_w);
    table.if_set("default_limit_w", default_limit_w);
    table.if_set("temperature_c", temperature_c);
    table("round", round);
    table("memory_bytes", memory_bytes);
    table("fp32_peak_gflops", fp32_peak_gflops);
  }

  void fields(FieldTable& table) {
    fields_of_device(table);
    for (const Precision precision : all_precisions) {
      const KeyPrefix prefix(name_of(precision));
      if (auto* const result = table.section(prefix + "gflops", in(precision))) result->fields(table, prefix);
    }
  }
};

// The same record, read far more quickly. Of the precisions, it has only the first round's counts of results.
struct RoundOutline : DeviceRound {
  void fields(FieldTable& table) {
    fields_of_device(table);
    if (round > 0) return;
    for (const Precision precision : all_precisions) {
      const KeyPrefix prefix(name_of(precision));
      const KeyPrefix::Key key = prefix + "results";
      if (PrecisionResult* const result = table.section(key, in(precision))) table(key, result->results);
    }
  }
};

// One of the GPUs that the burn command drives from a single process.
struct ListedGpu {
  static constexpr std::string_view kind = "burn_gpu";
  std::string component;
  int number = 0;  // As CUDA counts them.

  void fields(FieldTable& table) {
    table("component", component);
    table("number", number);
  }
};

// One of those GPUs failed a call. The others burn on.
struct FailedGpu {
  static constexpr std::string_view kind = "burn_failure";
  std::string component;
  std::string message;

  void fields(FieldTable& table) {
    table("component", component);
    table("message", message);
  }
};

}  // namespace clusterstress::burn_check

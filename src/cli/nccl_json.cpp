// Version 3 of nccl-tests' JSON, with its oddities: flags and the root are strings.
#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <utility>

#include "src/cli/nccl_output.hpp"
#include "src/report/json_layout.hpp"

namespace clusterstress {
namespace {

std::string flag_as_string(bool flag) { return json_string(json_flag(flag)); }

std::string local_time_json() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%F %T", localtime_r(&now, &parts));
  return json_string(text.data());
}

// nccl-tests writes the whole environment, which may hold secrets, into a file that gets sent to vendors.
std::vector<std::string> settings_of_libraries() {
  std::vector<std::string> settings;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view setting = *each;
    if (setting.starts_with("NCCL_") || setting.starts_with("CUDA_") || setting.starts_with("UCX_")) {
      settings.emplace_back(setting);
    }
  }
  return settings;
}

// 0 in a build without NCCL.
int nccl_version_number() {
  int number = 0;
  if (auto* const ask = reinterpret_cast<int (*)(int*)>(dlsym(RTLD_DEFAULT, "ncclGetVersion"))) ask(&number);
  return number;
}

std::string nccl_device_json(const NcclDevice& device) {
  return json_members({{"rank", std::to_string(device.rank)},
                       {"group", std::to_string(device.colour)},
                       {"pid", std::to_string(device.process)},
                       {"hostname", json_string(device.host)},
                       {"device", std::to_string(device.number)},
                       {"device_hex", json_string(device.address)},
                       {"device_info", json_string(device.model)}});
}

std::string nccl_config_json(const NcclTable& table, const std::vector<NcclDevice>& devices) {
  const bool by_factor = table.step_factor > 1;
  return json_members(
      {{"nthreads", std::to_string(table.threads)},
       {"ngpus", std::to_string(table.gpus)},
       {"minimum_bytes", std::to_string(table.smallest_bytes)},
       {"maximum_bytes", std::to_string(table.largest_bytes)},
       {by_factor ? "step_factor" : "step_bytes", std::to_string(by_factor ? table.step_factor : table.step_bytes)},
       {"warmup_iters", std::to_string(table.warm_ups)},
       {"iterations", std::to_string(table.iterations)},
       {"aggregated_iterations", std::to_string(table.pacing.aggregated)},
       {"validation", std::to_string(table.checks)},
       {"graph", std::to_string(table.pacing.graph_launches)},
       {"blocking_collectives", flag_as_string(table.pacing.blocking != Blocking::none)},
       {"per_iter_timing", flag_as_string(false)},
       {"per_iter_skip", "0"},
       {"parallel_init", flag_as_string(table.starts_in_parallel)},
       {"devices", json_array(devices, nccl_device_json)}});
}

std::string half_row_json(const NcclRow::Half& half) {
  return json_members({{"time", json_number(half.time_us)},
                       {"alg_bw", json_number(half.algorithm_bandwidth)},
                       {"bus_bw", json_number(half.bus_bandwidth)},
                       {"nwrong", half.wrong ? std::to_string(*half.wrong) : "null"}});
}

class NcclJson final : public NcclOutput {
 public:
  explicit NcclJson(const NcclTable& table) : table_(table), path_(table.json_path) {
    for (int twin = 0; (file_ = std::fopen(path_.c_str(), "wxe")) == nullptr; ++twin) {
      if (errno != EEXIST) fail();
      path_ = fmt::format("{}.{}", table.json_path, twin);
    }
    fmt::print("# Writing JSON output to {}\n", printable(path_));
  }
  ~NcclJson() override { std::fclose(file_); }
  NcclJson(const NcclJson&) = delete;
  NcclJson& operator=(const NcclJson&) = delete;

  void begin(std::string_view /*library*/, const std::vector<NcclDevice>& devices) override {
    write(fmt::format(R"({{"version":3,"start_time":{},"args":{},"env":{},"nccl_version":{},"config":{},"results":[)",
                      local_time_json(), json_strings(table_.arguments), json_strings(settings_of_libraries()),
                      nccl_version_number(), nccl_config_json(table_, devices)));
  }

  void add(const NcclRow& row) override {
    write(std::exchange(separator_, ",\n") + json_members({{"size", std::to_string(row.size_bytes)},
                                                           {"count", std::to_string(row.count)},
                                                           {"type", json_string(row.type)},
                                                           {"redop", json_string(row.reduction)},
                                                           {"root", json_string(fmt::format("{:6}", row.root))},
                                                           {"out_of_place", half_row_json(row.out_of_place)},
                                                           {"in_place", half_row_json(row.in_place)},
                                                           {"actual_iterations", std::to_string(table_.iterations)},
                                                           {"experiment_name", json_string("")}}));
  }

  void end(std::uint64_t wrong, double mean_bus_bandwidth) override {
    const std::optional<bool> is_fast = table_.is_fast_enough(mean_bus_bandwidth);
    const std::string okay = is_fast ? flag_as_string(*is_fast) : json_string("unchecked");
    write(fmt::format("],\n\"out_of_bounds\":{},\"average_bus_bandwidth\":{},\"errors\":[],\"end_time\":{}}}\n",
                      json_members({{"count", std::to_string(wrong)}, {"okay", flag_as_string(wrong == 0)}}),
                      json_members({{"bandwidth", json_number(mean_bus_bandwidth)}, {"okay", okay}}),
                      local_time_json()));
  }

 private:
  [[noreturn]] void fail() const {
    throw SetupError(fmt::format("-J: cannot write {}: {}", printable(path_), std::strerror(errno)));
  }

  void write(const std::string& text) {
    if (std::fputs(text.c_str(), file_) < 0 || std::fflush(file_) != 0) fail();
  }

  const NcclTable& table_;
  std::string path_;
  std::FILE* file_ = nullptr;
  const char* separator_ = "\n";
};

}  // namespace

std::unique_ptr<NcclOutput> make_nccl_json(const NcclTable& table) { return std::make_unique<NcclJson>(table); }

}  // namespace clusterstress

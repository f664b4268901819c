#include <fmt/core.h>

#include <array>
#include <cstdio>

#include "src/cli/nccl_output.hpp"

namespace clusterstress {
namespace {

// As many decimals as fit, up to two.
std::string fitted(double value, std::size_t width) {
  for (int decimals = 2;; --decimals) {
    std::string text = fmt::format("{:{}.{}f}", value, width, decimals);
    if (text.size() <= width || decimals == 0) return text;
  }
}

class NcclText final : public NcclOutput {
 public:
  explicit NcclText(const NcclTable& table) : table_(table) {}

  void begin(std::string_view library, const std::vector<NcclDevice>& devices) override {
    print("# Collective test starting: " + program_name());
    print_settings();
    print(fmt::format("#\n# Using devices ({})", library));
    for (const NcclDevice& each : devices) {
      print(printable(fmt::format("#  Rank {:2} Group {:2} Pid {:6} on {:>10} device {:2} [{}] {}", each.rank,
                                  each.colour, each.process, each.host, each.number, each.address, each.model)));
    }
    const std::string titles = columns("time", "algbw", "busbw", "#wrong");
    const std::string units = columns("(us)", "(GB/s)", "(GB/s)", "");
    print(fmt::format("#\n#{:51}{:^33}{:>21}", "", "out-of-place", "in-place"));
    print(fmt::format("# {:>10}  {:>12}  {:>8}  {:>6}  {:>6}{}", "size", "count", "type", "redop", "root",
                      titles + titles));
    print(fmt::format("# {:>10}  {:>12}{:26}{}", "(B)", "(elements)", "", units + units));
  }

  void add(const NcclRow& row) override {
    print(fmt::format("{:12}  {:12}  {:>8}  {:>6}  {:6}{}{}", row.size_bytes, row.count, row.type, row.reduction,
                      row.root, columns(row.out_of_place), columns(row.in_place)));
  }

  void end(std::uint64_t wrong, double mean_bus_bandwidth) override {
    print(fmt::format("# Out of bounds values : {} {}", wrong, wrong == 0 ? "OK" : "FAILED"));
    const std::optional<bool> is_fast = table_.is_fast_enough(mean_bus_bandwidth);
    print(fmt::format("# Avg bus bandwidth    : {:g}{}", mean_bus_bandwidth,
                      !is_fast   ? ""
                      : *is_fast ? " OK"
                                 : " FAILED"));
    print("#\n# Collective test concluded: " + program_name());
  }

 private:
  std::string program_name() const { return std::string(name_of(table_.operation)) + "_perf"; }

  static void print(const std::string& line) {
    fmt::print("{}\n", line);
    std::fflush(stdout);
  }

  static std::string columns(std::string_view time, std::string_view algorithm, std::string_view bus,
                             std::string_view wrong) {
    return fmt::format("  {:>7}  {:>6}  {:>6}  {:>6}", time, algorithm, bus, wrong);
  }

  static std::string columns(const NcclRow::Half& half) {
    return columns(fitted(half.time_us, 7), fitted(half.algorithm_bandwidth, 6), fitted(half.bus_bandwidth, 6),
                   half.wrong ? std::to_string(*half.wrong) : "N/A");
  }

  void print_settings() const {
    const bool by_factor = table_.step_factor > 1;
    const Pacing& pacing = table_.pacing;
    print(fmt::format(
        "# nThread {} nGpus {} minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} agg iters: {} "
        "validation: {} graph: {}",
        table_.threads, table_.gpus, table_.smallest_bytes, table_.largest_bytes,
        by_factor ? table_.step_factor : table_.step_bytes, by_factor ? "factor" : "bytes", table_.warm_ups,
        table_.iterations, pacing.aggregated, table_.checks, pacing.graph_launches));
    constexpr std::array steps{"", "a wait and a barrier", "a wait", "a wait and an untimed barrier"};
    if (pacing.blocking != Blocking::none) {
      print(fmt::format("# Blocking Enabled: {} after each iteration", steps[static_cast<int>(pacing.blocking)]));
    }
    if (table_.starts_in_parallel) print("# Parallel Init Enabled: all ranks start NCCL at the same time");
  }

  const NcclTable& table_;
};

}  // namespace

std::unique_ptr<NcclOutput> make_nccl_text(const NcclTable& table) { return std::make_unique<NcclText>(table); }

}  // namespace clusterstress

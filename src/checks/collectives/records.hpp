#pragma once

#include <fmt/core.h>

#include <array>
#include <optional>
#include <string>

#include "collectives/sweep/trial.hpp"
#include "src/checks/common/group_span.hpp"
#include "src/records/metric.hpp"

namespace clusterstress {
constexpr auto names_of(Operation) { return operation_names; }
constexpr auto names_of(ElementType) { return type_names; }
constexpr auto names_of(Reduction) { return reduction_names; }
}  // namespace clusterstress

namespace clusterstress::collectives_check {

// The kinds of group that the check tests. A rail is the same GPU of several nodes, a domain is the nodes that NVLink
// joins, and a block is 4, 8, 16... neighbouring nodes. The last four are forced through the network adapters.
enum class Stage { node, pair, rail, domain, block, all, node_network, pair_network, rail_network, all_network };
constexpr auto names_of(Stage) {
  return std::array{"node", "pair",         "rail",         "domain",       "block",
                    "all",  "node_network", "pair_network", "rail_network", "all_network"};
}
constexpr bool is_through_adapters(Stage stage) { return stage >= Stage::node_network; }

// A node that records this as not tested took no part in those stages, or none that counts.
inline constexpr const char* all_reduce_through_adapters = "an all-reduce forced through the network adapters";

// The group that ran a collective.
struct GroupLabels {
  std::string library;
  Stage stage = Stage::all;
  std::size_t ranks = 0;

  void fields(FieldTable& table) {
    table("library", library);
    table("group", stage);
    table("ranks", ranks);
  }
};

// Recorded by the group's first rank.
struct BusBandwidth {
  static constexpr Metric metric{"bus_bandwidth", "GB/s", Metric::Of::group};
  Operation operation = Operation::all_reduce;
  std::size_t bytes = 0;
  std::optional<std::string> network;  // The one that NCCL chose between nodes.
  GroupLabels group;
  GroupSpan span;
  std::optional<ElementType> type;
  std::optional<Reduction> reduction;  // Only of an operation that reduces.

  void fields(FieldTable& table) {
    table("operation", operation);
    table("bytes", bytes);
    table("network", network);
    group.fields(table);
    span.fields(table);
    table("type", type);
    table("reduction", reduction);
  }

  Conditions conditions() const {
    std::string title = fmt::format(" {} {} {}", name_of(operation), name_of(group.stage), group.library);
    if (group.stage == Stage::block || group.stage == Stage::domain) title += fmt::format(", {} ranks", group.ranks);
    const std::string data = fmt::format(", {} {}", type ? name_of(*type) : "", reduction ? name_of(*reduction) : "");
    const bool is_usual_data =
        type.value_or(ElementType::fp32) == ElementType::fp32 && reduction.value_or(Reduction::sum) == Reduction::sum;
    if (!is_usual_data) title += trim(data);
    const bool is_part = group.stage == Stage::pair || group.stage == Stage::rail || group.stage == Stage::block ||
                         group.stage == Stage::pair_network || group.stage == Stage::rail_network;
    return {.labels = {{"operation", name_of(operation)},
                       {"group", name_of(group.stage)},
                       {"library", group.library},
                       {"ranks", group.ranks}},
            .title = title,
            .layout = data + span.layout(),
            .size = static_cast<double>(bytes),
            .is_headline = operation == Operation::all_reduce && !is_part};
  }
};

// How long a group took to form and to connect. Recorded by its first rank.
struct SetUpTime {
  static constexpr Metric metric{"collective_setup_time", "s", Metric::Of::group};
  GroupLabels group;

  void fields(FieldTable& table) { group.fields(table); }
};

// The all-reduce through a single node's adapters. Recorded by the node's first rank.
struct LoopbackAllReduce {
  static constexpr std::string_view kind = "collective_loopback";
  double rate = 0;           // The best bus bandwidth, in GB/s.
  double adapters_rate = 0;  // What the adapters could carry for each GPU, or 0 if that is not known.
  bool gpu_direct = false;
  bool shares_adapters = false;
  int tries = 0;

  void fields(FieldTable& table) {
    table("rate", rate);
    table("adapters_rate", adapters_rate);
    table("gpu_direct", gpu_direct);
    table("shares_adapters", shares_adapters);
    table("tries", tries);
  }
};

// Recorded by the first rank that received wrong data.
struct WrongData {
  static constexpr std::string_view kind = "collective_mismatch";
  Operation operation = Operation::all_reduce;
  std::size_t bytes = 0;
  bool shared_result = false;  // Every rank should have received the same data.
  int witnesses = 0;           // How many ranks received wrong data.
  std::string hosts;           // The group's, in Slurm's notation.
  GroupLabels group;
  Mismatch mismatch;

  void fields(FieldTable& table) {
    table("operation", operation);
    table("bytes", bytes);
    table("shared_result", shared_result);
    table("witnesses", witnesses);
    table("hosts", hosts);
    group.fields(table);
    table(mismatch);
  }
};

// The retests traced wrong data or slowness to the rank that records this, or to its node.
struct TracedFault {
  static constexpr std::string_view kind = "collective_culprit";
  Stage stage = Stage::node;
  bool whole_node = false;
  bool wrong = false;  // Otherwise it is slow.
  double rate = 0;
  double expected_rate = 0;
  std::size_t partners = 0;   // The healthy ones that it failed with. 0 for a node that was tested alone.
  double spread_percent = 0;  // Of the peers that gave the expected rate.
  std::size_t peers = 0;

  void fields(FieldTable& table) {
    table("group", stage);
    table("whole_node", whole_node);
    table("wrong", wrong);
    table("rate", rate);
    table("expected_rate", expected_rate);
    table("partners", partners);
    table.if_set("spread_percent", spread_percent);
    table.if_set("peers", peers);
  }
};

// The node of the rank that records this was slow in some runs, or near the limit in all.
struct DoubtfulNode {
  static constexpr std::string_view kind = "collective_doubt";
  Stage stage = Stage::node;
  double rate = 0;
  double expected_rate = 0;
  double spread_percent = 0;
  std::size_t peers = 0;
  std::size_t slow_runs = 0;
  std::size_t runs = 0;

  void fields(FieldTable& table) {
    table("group", stage);
    table("rate", rate);
    table("expected_rate", expected_rate);
    table("spread_percent", spread_percent);
    table("peers", peers);
    table("slow_runs", slow_runs);
    table("runs", runs);
  }
};

// Pairs were slow although each of their nodes did well with others.
struct BusyFabric {
  static constexpr std::string_view kind = "collective_busy_fabric";
  std::size_t slow_pairs = 0;
  std::size_t pairs = 0;
  double rate = 0;  // The median of the slow ones.
  double expected_rate = 0;

  void fields(FieldTable& table) {
    table("slow_pairs", slow_pairs);
    table("pairs", pairs);
    table("rate", rate);
    table("expected_rate", expected_rate);
  }
};

// The mean of the nccl command's table missed NCCL_TESTS_MIN_BW.
struct SlowTable {
  static constexpr std::string_view kind = "collective_slow_table";
  double rate = 0;
  double least_rate = 0;

  void fields(FieldTable& table) {
    table("rate", rate);
    table("least_rate", least_rate);
  }
};

// A group was slower than its peers, and the retests found no member to blame.
struct UntracedSlowness {
  static constexpr std::string_view kind = "collective_slow_group";
  Stage stage = Stage::all;
  std::string hosts;
  double rate = 0;
  double expected_rate = 0;

  void fields(FieldTable& table) {
    table("group", stage);
    table("hosts", hosts);
    table("rate", rate);
    table("expected_rate", expected_rate);
  }
};

// The network that NCCL chose on one node, such as "IB" or "Socket".
struct NcclNetwork {
  static constexpr std::string_view kind = "nccl_network";
  Reading<std::string> network = Unknown{};

  void fields(FieldTable& table) { table("network", network); }
};

}  // namespace clusterstress::collectives_check

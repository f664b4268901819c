// The bus bandwidth that a site demands: in the contract, or of the nccl command.
#include "src/verdict/contract.hpp"

#include "src/checks/collectives/check.hpp"
#include "src/checks/collectives/records.hpp"

namespace clusterstress::collectives_check {
namespace {

constexpr FindingKind below_floor{"collectives.below_floor", Severity::fail,
                                  "An all-reduce missed the bus bandwidth that the site demands.",
                                  "If most nodes miss it alike, suspect the set-up or the limit before the hardware."};

constexpr Limit node_floor{"collectives.node_all_reduce_gb_s", 0,
                           "The least all-reduce bus bandwidth within a node. 0 sets no floor."};
constexpr Limit cluster_floor{"collectives.cluster_all_reduce_gb_s", 0,
                              "The least all-reduce bus bandwidth over all nodes. 0 sets no floor."};

template <Stage stage>
std::vector<Figure> all_reduce_rates(const Evidence& evidence) {
  std::vector<Figure> figures;
  for (const Measured<BusBandwidth>& rate : evidence.measured<BusBandwidth>()) {
    if (rate.operation != Operation::all_reduce || rate.group.stage != stage) continue;
    const char* const excuse = speed_counts(evidence.rank(rate.origin.rank)) ? "" : "ranks shared devices";
    figures.push_back({rate.origin, "", rate.value, excuse, rate.group.ranks});
  }
  return figures;
}

constexpr ContractLine cluster_line{.key = "cluster_all_reduce",
                                    .title = "all-reduce across the cluster",
                                    .belongs_to = ContractLine::Of::cluster,
                                    .dimension = Dimension::gigabytes_per_second,
                                    .unit = BusBandwidth::metric.unit,
                                    .when_missed = &below_floor,
                                    .also_set_by = &cluster_floor,
                                    .figures = all_reduce_rates<Stage::all>};
constexpr ContractLine node_line{.key = "node_all_reduce",
                                 .title = "all-reduce in each node",
                                 .dimension = Dimension::gigabytes_per_second,
                                 .unit = BusBandwidth::metric.unit,
                                 .when_missed = &below_floor,
                                 .also_set_by = &node_floor,
                                 .figures = all_reduce_rates<Stage::node>};

constexpr FindingKind slow_table{
    "collectives.below_min_bw", Severity::fail,
    "The nccl command's mean bus bandwidth was more than a tenth under NCCL_TESTS_MIN_BW.",
    "Drain nothing yet. Run --checks health,links,collectives, which names the slow part."};

void examine_tables(const Evidence& evidence, const Site& /*site*/, Findings& findings) {
  for (const Recorded<SlowTable>& table : evidence.all<SlowTable>()) {
    set_figures(findings.raise(slow_table, table.origin.check, {}, "", "the table's mean missed NCCL_TESTS_MIN_BW"),
                table.rate, table.least_rate, BusBandwidth::metric.unit);
  }
}

}  // namespace

Judge judge_of_contract() { return contract_judge("collectives", {&cluster_line, &node_line}); }

Judge judge_of_tables() { return {examine_tables, {&slow_table}}; }

}  // namespace clusterstress::collectives_check

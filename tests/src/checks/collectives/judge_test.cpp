#include "src/checks/collectives/check.hpp"
#include "src/checks/collectives/records.hpp"
#include "src/records/hardware_records.hpp"
#include "tests/support/fixtures.hpp"

namespace clusterstress::collectives_check {
namespace {

using Lines = std::vector<std::string>;

class CollectivesJudge : public testing::Test {
 protected:
  template <class T>
  void record(int rank, T fact) {
    evidence.add(origin_of(evidence, rank, "collectives"), std::move(fact));
  }
  void mismatch(int rank, const char* hosts, std::size_t ranks, int witnesses) {
    record(rank, WrongData{.shared_result = true,
                           .witnesses = witnesses,
                           .hosts = hosts,
                           .group = {.ranks = ranks},
                           .mismatch = {.count = 1}});
  }
  void all_reduce(int rank, Stage stage, double rate) {
    evidence.add(origin_of(evidence, rank, "collectives"), rate, BusBandwidth{.group = {.stage = stage}});
  }
  Lines verdict() {
    return summarise(findings_of({judge(), judge_of_contract(), judge_of_tables()}, evidence, site).raised);
  }
  Lines unproven() { return hosts_without_proof(describe(), evidence); }

  Evidence evidence = make_cluster(4, 2, true);
  Site site;
};

TEST_F(CollectivesJudge, BlamesTheCulpritAndNotItsWitnesses) {
  mismatch(0, "node[1-4]", 8, 8);
  mismatch(0, "node[1,3]", 4, 1);
  EXPECT_EQ(verdict(), Lines(2, "collectives.untraced_wrong_data"));
  record(4, TracedFault{.whole_node = true, .wrong = true, .partners = 2});
  EXPECT_EQ(verdict(), Lines{"collectives.wrong_data node3"});
}

TEST_F(CollectivesJudge, PlacesDamageThatDoesNotRepeatByWhoSawIt) {
  mismatch(0, "node1", 2, 2);
  mismatch(3, "node2", 2, 1);
  mismatch(4, "node[3-4]", 8, 1);
  EXPECT_EQ(verdict(), (Lines{"collectives.wrong_data node1", "collectives.wrong_data node2 GPU 0000:02:00.0",
                              "collectives.wrong_data node3 GPU 0000:01:00.0"}));
}

TEST_F(CollectivesJudge, WeighsSlownessUnderTheSitesLimit) {
  record(0, TracedFault{.whole_node = true, .rate = 70, .expected_rate = 100, .partners = 0});
  record(3, TracedFault{.rate = 70, .expected_rate = 100, .partners = 2});
  record(4, UntracedSlowness{.hosts = "node[3-4]", .rate = 70, .expected_rate = 100});
  EXPECT_EQ(verdict(), (Lines{"collectives.slow_node node1", "collectives.slow_member node2 GPU 0000:02:00.0",
                              "collectives.slow_group"}));
  record(0, GpuInfo{.processes = std::vector{4242}});
  EXPECT_EQ(verdict().size(), 2U);
  EXPECT_EQ(findings_of(judge(), evidence).incomplete.at(0).host, "node1");
  site.limits.overrides["collectives.gpu_below_peers_percent"] = 40;
  EXPECT_EQ(verdict(), Lines{});
}

TEST_F(CollectivesJudge, OnlyWarnsOfDoubtfulNodesAndOfABusyFabric) {
  record(0, DoubtfulNode{.rate = 70, .expected_rate = 100, .peers = 30, .slow_runs = 3, .runs = 5});
  record(2, DoubtfulNode{.rate = 96, .expected_rate = 100, .peers = 30, .runs = 3});
  record(0, BusyFabric{9, 40, 60, 100});
  EXPECT_EQ(verdict(),
            (Lines{"collectives.intermittent node1", "collectives.marginal node2", "collectives.busy_fabric"}));
}

TEST_F(CollectivesJudge, HoldsTheBestSizeAgainstTheSitesFloor) {
  for (const auto& [rank, rate] : {std::pair{0, 1.0}, {0, 470.0}, {2, 400.0}}) all_reduce(rank, Stage::node, rate);
  EXPECT_EQ(verdict(), Lines{});
  site.limits.overrides["collectives.node_all_reduce_gb_s"] = 460;
  EXPECT_EQ(verdict(), Lines{"collectives.below_floor node2"});
}

TEST_F(CollectivesJudge, FailsATableUnderTheLeastRateAndDrainsNobody) {
  record(0, SlowTable{.rate = 300, .least_rate = 400});
  EXPECT_EQ(verdict(), Lines{"collectives.below_min_bw"});
}

TEST_F(CollectivesJudge, ObjectsToSocketsOnlyBesideRdmaPorts) {
  for (const int number : {2, 4}) {
    RankInfo rank = evidence.rank(number);
    rank.ports = {"mlx5_0:1"};
    record(number, rank);
  }
  record(0, NcclNetwork{std::string("Socket")});
  record(2, NcclNetwork{std::string("Socket")});
  record(4, NcclNetwork{std::string("IB")});
  record(6, NcclNetwork{Unknown{"no log"}});
  EXPECT_EQ(verdict(), Lines{"collectives.nccl_over_sockets node2"});
  EXPECT_EQ(findings_of(judge(), evidence).not_tested, Lines{"NCCL's choice of network: no log"});
}

TEST_F(CollectivesJudge, DemandsABandwidthOfEachNodeAndOfAllTogether) {
  for (const int rank : {0, 2, 6}) all_reduce(rank, Stage::node, 400);
  all_reduce(4, Stage::node, 0);
  EXPECT_EQ(unproven().size(), 4U);
  all_reduce(0, Stage::all, 300);
  EXPECT_EQ(unproven(), Lines{"node3"});
  all_reduce(4, Stage::node, 400);
  EXPECT_EQ(unproven(), Lines{});
}

TEST_F(CollectivesJudge, ANodeWithOneRankCannotRunAlone) {
  evidence = make_cluster(2, 1, false);
  all_reduce(0, Stage::all, 300);
  EXPECT_EQ(unproven(), Lines{});
}

TEST_F(CollectivesJudge, TheNcclCommandNeedsOnlyItsOwnRows) {
  evidence.add({}, RunInfo{.front_end = true});
  EXPECT_EQ(unproven().size(), 4U);
  all_reduce(0, Stage::all, 0);
  EXPECT_EQ(unproven(), Lines{});
}

}  // namespace
}  // namespace clusterstress::collectives_check

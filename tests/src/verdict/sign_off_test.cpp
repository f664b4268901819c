// The sign-off's rules, one at a time.
#include <gmock/gmock.h>

#include "src/report/sign_off_sheet.hpp"
#include "src/report/sign_off_tables.hpp"
#include "tests/src/verdict/made_up_runs.hpp"

namespace clusterstress::sign_off_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct SignOffRules : testing::Test, History {};

TEST_F(SignOffRules, NeitherASoakNorTheAcceptanceStandsInForTheOther) {
  add(acceptance).finds(wrong_result, {1});
  add(long_soak).finds(wrong_result, {2});
  add(acceptance, {2, 3});
  add(short_soak, {2, 3});
  EXPECT_EQ(standing_of(1),
            "fail: burn.wrong_result on GPU 0; run 2 did not clear it: it was not the acceptance profile");
  EXPECT_EQ(standing_of(2), "fail: burn.wrong_result on GPU 0; run 4 did not clear it: it soaked for 1 h, not 8 h");
  add(long_soak, {2, 3});
  add(acceptance, {1});
  EXPECT_EQ(sheet().verdict, Verdict::pass);
  EXPECT_EQ(sheet().repairs.size(), 2);
}

TEST_F(SignOffRules, ANodeIsNotClearedByThePassOfAnotherWithItsShortName) {
  add(quick).finds(wrong_result, {1}).hosts.at("node1").full_names = {"node1.rack1", "node1.rack2"};
  add(quick).hosts.at("node1").full_names = {"node1.rack2"};
  EXPECT_THAT(standing_of(1), HasSubstr("node1.rack1 and node1.rack2 share a short name"));
  add(quick).hosts.at("node1").full_names = {"node1.rack1", "node1.rack2"};
  EXPECT_EQ(sheet().verdict, Verdict::pass);
}

TEST_F(SignOffRules, ARetestMayLeaveOutOnlyWhatTheFirstRunDid) {
  add(quick).finds(wrong_result, {1}).plan.left_out = {{"burn", "fp8,int8"}};
  add(quick, {1}).plan.left_out = {{"burn", "fp64,fp8"}};
  EXPECT_THAT(standing_of(1), HasSubstr("its burn left out fp64"));
  add(quick, {1}).hosts.at("node1").gpus = 7;
  EXPECT_THAT(standing_of(1), HasSubstr("it tested 7 GPUs, not 8"));
  add(quick, {1}).plan.left_out = {{"burn", "fp8"}};
  EXPECT_EQ(standing_of(1), "pass: tested alone");
}

TEST_F(SignOffRules, APortIsClearedOnlyByAFigureThatComparesWithTheFleets) {
  add(quick).finds(slow_port, {1});
  add(quick, {1});
  EXPECT_THAT(standing_of(1), HasSubstr("it needs a retest with another node"));
  add(quick, {1, 2}).has_links_at(20);
  EXPECT_THAT(standing_of(1), HasSubstr("rail0 was 40% of the fleet's"));
  add(quick, {1, 2}).rates.clear();
  EXPECT_THAT(standing_of(1), HasSubstr("it measured nothing that compares with the fleet"));
  add(quick, {1, 2}).has_links_at(48);
  EXPECT_EQ(sheet().verdict, Verdict::pass);
}

TEST_F(SignOffRules, AFaultThatShowsOnlyAmongSeveralNodesNeedsThem) {
  add(quick).finds(slow_member, {1});
  add(quick, {1, 2});
  EXPECT_THAT(standing_of(1), HasSubstr("it needs a retest among 4 nodes"));
  add(quick, {1, 2, 3, 4});
  EXPECT_EQ(standing_of(1), "pass");
}

TEST_F(SignOffRules, AFaultThatCouldBeAnywhereIsNotClearedPairByPair) {
  add(quick).finds(ambiguous, {});
  for (const int first : {1, 3, 5, 7}) add(quick, {first, first + 1});
  EXPECT_EQ(sheet().verdict, Verdict::fail);
  EXPECT_EQ(hosts_standing_at(Verdict::fail, sheet()) + hosts_standing_at(Verdict::pass, sheet()), "");
  add(quick);
  EXPECT_EQ(sheet().verdict, Verdict::pass);
}

TEST_F(SignOffRules, AClusterThatMissedItsBaselineDoesNotPassByDroppingIt) {
  add(quick).finds(bad_setup, {}).has_baseline = true;
  add(quick);
  EXPECT_THAT(standing_of(1), HasSubstr("it had no baseline"));
  add(quick).has_baseline = true;
  EXPECT_EQ(sheet().verdict, Verdict::pass);
}

TEST_F(SignOffRules, ANewPartMustGoThroughWhatTheOldOnePassed) {
  const auto with_new_gpu = [&](Kind kind) {
    add(kind, {1, 2}).hosts.at("node1").identity.parts["GPU 0"].serial = "new";
  };
  add(acceptance);
  add(quick).finds(wrong_result, {1});
  with_new_gpu(quick);
  EXPECT_EQ(standing_of(1), "incomplete: it has not passed the acceptance profile since its repair");
  with_new_gpu(acceptance);
  EXPECT_EQ(standing_of(1), "pass");
  EXPECT_THAT(sign_off_text(sheet()), HasSubstr("serial1 was replaced by new"));
  add(quick, {1, 2});
  EXPECT_THAT(standing_of(1), HasSubstr("run 5 shows that GPU 0 has been replaced since"));
}

TEST_F(SignOffRules, OneFaultOfManyPartsIsSaidOnce) {
  MadeUpRun& run = add(quick);
  for (const char* gpu : {"GPU 0", "GPU 1", "GPU 2"}) {
    for (const int node : {1, 2}) run.finds(wrong_result, {node}).findings.back().component = gpu;
  }
  EXPECT_EQ(standing_of(1), "fail: burn.wrong_result on 3 GPUs");
  add(quick, {1, 2});
  EXPECT_THAT(sign_off_text(sheet()), HasSubstr("node[1-2]: burn.wrong_result on 3 GPUs in run 1, cleared in run 2\n"));
}

TEST_F(SignOffRules, APartTakesItsFaultAlongToAnotherNode) {
  const auto with_gpus_swapped = [&](Kind kind) {
    MadeUpRun& run = add(kind, {1, 2});
    std::swap(run.hosts.at("node1").identity, run.hosts.at("node2").identity);
  };
  add(long_soak, {1, 3}).finds(wrong_result, {1});
  add(acceptance, {2, 3, 4, 5, 6, 7, 8});
  with_gpus_swapped(acceptance);
  EXPECT_THAT(standing_of(2), HasSubstr("incomplete: its GPU 0 is the one that had burn.wrong_result in node1"));
  with_gpus_swapped(long_soak);
  EXPECT_EQ(sheet().verdict, Verdict::pass);
}

TEST_F(SignOffRules, NodesThatAreSlowWithNobodyToHelpLoseTheirPass) {
  add(quick);
  add(quick, {1, 2}).has_links_at(20);
  add(quick, {1});
  EXPECT_THAT(standing_of(1), HasSubstr("incomplete: rail0 was 40% of the fleet's"));
  add(quick, {1, 2});
  EXPECT_EQ(sheet().verdict, Verdict::pass);
}

TEST_F(SignOffRules, ANodeThatNoLongerTurnsUpLosesItsPass) {
  add(acceptance);
  add(long_soak, {1, 2, 3, 4, 5, 6, 7}).hosts["node8"] = {"node8"};
  EXPECT_EQ(standing_of(8), "incomplete: it was expected, but ran no rank");
}

TEST_F(SignOffRules, ANodeThatMissedTheFleetsRunMustPassItsProfile) {
  add(quick, {1, 8});
  add(acceptance, {1, 2, 3, 4, 5, 6, 7});
  EXPECT_EQ(standing_of(8), "incomplete: it has not passed the acceptance profile");
}

TEST_F(SignOffRules, TheContractSaysWhatEachNodeMustPass) {
  expectations.contract = {.nodes = 9, .depth = 3, .soak_s = 8 * 3600};
  add(standard);
  EXPECT_EQ(standing_of(1), "incomplete: it has not passed the acceptance profile");
  add(acceptance);
  add(short_soak);
  EXPECT_EQ(standing_of(1), "incomplete: it has not passed a soak of 8 h");
  add(long_soak);
  EXPECT_EQ(standing_of(1), "pass");
  EXPECT_EQ(sheet().verdict, Verdict::incomplete);
  EXPECT_THAT(cautions(sheet()), ElementsAre("The contract is for 9 nodes, and the runs show only 8."));
}

TEST_F(SignOffRules, AHelperKeepsItsLineOfTheContractBesideASlowPort) {
  const auto measures = [&](const Numbers& members, ContractItem::Result result, const char* rate) {
    add(quick, members).contract = {
        {.title = "link", .host = "node2", .result = result, .measured = rate, .may_be_partners_fault = true}};
  };
  measures(all(), ContractItem::Result::met, "48");
  runs.back().finds(slow_port, {1});
  measures({1, 2}, ContractItem::Result::missed, "20");
  measures({1, 2}, ContractItem::Result::met, "45");
  EXPECT_EQ(standing_of(2), "pass");
  EXPECT_EQ(sheet().contract.at(0).measured, "48");
}

TEST_F(SignOffRules, ASheetOfSomeNodesSaysNothingOfTheCluster) {
  add(acceptance).scores(false).finds(wrong_result, {1}).finds(wrong_result, {5});
  add(acceptance, {1, 2});
  const SignOff retest = sheet({.only_hosts = {"node1", "node2"}});
  EXPECT_EQ(retest.verdict, Verdict::pass);
  EXPECT_EQ(hosts_standing_at(Verdict::pass, retest), "node1\nnode2\n");
  EXPECT_THAT(cautions(retest), ElementsAre(HasSubstr("not for the cluster")));
}

TEST_F(SignOffRules, AWaiverOfTheClustersFigureEndsOnItsDay) {
  add(acceptance).scores(false);
  expectations.waivers = {{.code = "hpl.below_contract", .reason = "credit agreed", .expires = "2026-03-20"}};
  EXPECT_EQ(sheet().verdict, Verdict::pass);
  EXPECT_THAT(sign_off_text(sheet()), HasSubstr("HPL missed the contract in run 1, which is waived"));
  expectations.sign_off_date = "2026-03-21";
  EXPECT_EQ(sheet().verdict, Verdict::fail);
}

}  // namespace
}  // namespace clusterstress::sign_off_test

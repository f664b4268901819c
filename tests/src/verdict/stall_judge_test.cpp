#include "src/records/watchdog_records.hpp"
#include "src/verdict/general_judges.hpp"
#include "tests/support/fixtures.hpp"

namespace clusterstress {
namespace {

using Names = std::vector<std::string>;

// With a stall timeout of 10 s, seen by rank 0 at 100 s.
class StallJudge : public testing::Test {
 protected:
  void begin(int hosts) {
    evidence_ = make_cluster(hosts, 1, false);
    evidence_.add({}, RunInfo{.id = "test", .ranks = hosts, .stall_timeout_s = 10});
  }
  template <class T>
  void record(int rank, double time_s, T fact) {
    evidence_.add({"burn", evidence_.rank(rank).host, rank, 0, time_s}, std::move(fact));
  }
  void record_stall(std::vector<RankAtStall> ranks) {
    begin(static_cast<int>(ranks.size()));
    for (int rank = 0; rank < std::ssize(ranks); ++rank) {
      ranks[rank].rank = rank;
      record(0, 100, ranks[rank]);
    }
    record(0, 100, Stall{});
  }
  Findings judged() const { return findings_of(stall_judge(), evidence_); }
  Names blamed() const { return summarise(judged().raised); }

  using enum HeartbeatAge;
  const RankAtStall waiting{.silent_s = 0.5, .last = {{.quiet_s = 11}}, .age = fresh};
  const RankAtStall frozen{.silent_s = 11.5, .age = stale};
  const RankAtStall stuck{.silent_s = 11, .last = {{.working = true, .quiet_s = 10.5, .deaf_s = 10.5}}, .age = fresh};
  const RankAtStall blocked{.silent_s = 11.5, .last = {{.quiet_s = 11, .deaf_s = 11}}, .age = fresh};
  const RankAtStall unheard{.silent_s = 11.5, .last = {{.quiet_s = 11}}, .age = fresh};
  const RankAtStall silent{.silent_s = 11.5};  // Its heartbeat is on its own disk.

 private:
  Evidence evidence_;
};

TEST_F(StallJudge, NamesTheFrozenRankAndNotThoseItBlocks) {
  record_stall({waiting, blocked, frozen, unheard});
  EXPECT_EQ(blamed(), Names{"rank.stalled node3"});
}

TEST_F(StallJudge, NamesTheRankInACallThatNeverReturns) {
  record_stall({stuck, waiting, waiting});
  EXPECT_EQ(blamed(), Names{"rank.stalled node1"});
}

TEST_F(StallJudge, NamesAHostThatLivesButIsNotHeard) {
  record_stall({waiting, waiting, unheard});
  EXPECT_EQ(blamed(), Names{"rank.cut_off node3"});
}

TEST_F(StallJudge, NamesItsOwnHostWhenItHearsNoOther) {
  record_stall({waiting, unheard, silent, unheard});
  EXPECT_EQ(blamed(), Names{"rank.cut_off node1"});
}

TEST_F(StallJudge, CannotTellTwoEndsApart) {
  record_stall({waiting, unheard});
  EXPECT_EQ(blamed(), Names{"rank.stall_not_located"});
}

TEST_F(StallJudge, CollectedHeartbeatsClearABlockedRank) {
  record_stall({waiting, silent, silent, waiting});
  record(1, 99.5, Heartbeat{{.deaf_s = 11}});
  record(2, 88, Heartbeat{});
  EXPECT_EQ(blamed(), Names{"rank.stalled node3"});
}

TEST_F(StallJudge, ARankThatWasToldToStopIsInnocent) {
  RankAtStall signalled = frozen;
  signalled.last.signal = 15;
  record_stall({waiting, signalled});
  EXPECT_EQ(blamed(), Names{});
}

TEST_F(StallJudge, AFrozenRankIsNotClearedByAWitnessThatSawTheLauncherWakeIt) {
  for (const int signal : {0, 15}) {
    RankAtStall woken = unheard;
    woken.last.signal = signal;
    begin(3);
    record(1, 100.2, woken);
    record(1, 100.2, Stall{});
    record(2, 100, frozen);
    record(2, 100, Stall{});
    EXPECT_EQ(blamed(), Names{"rank.stalled node1"});
  }
}

TEST_F(StallJudge, ARankThatTheLauncherDidNotSignalWasLost) {
  begin(3);
  for (const int rank : {0, 1, 2}) record(rank, 50, Heartbeat{});
  for (const int rank : {1, 2}) record(rank, 51, RankStopped{15});
  EXPECT_EQ(blamed(), Names{"rank.lost node1"});
  record(0, 51, RankStopped{15});
  EXPECT_EQ(blamed(), Names{});
}

TEST_F(StallJudge, AHostWhoseJournalFailedMayHaveHadAFault) {
  begin(3);
  for (const int rank : {0, 1, 2}) record(rank, 50, Heartbeat{.journal_failed = rank == 1});
  const std::vector<IncompleteWork> gaps = judged().incomplete;
  ASSERT_EQ(gaps.size(), 1U);
  EXPECT_EQ(gaps[0].host, "node2");
  EXPECT_EQ(gaps[0].cause, IncompleteWork::Cause::damaged_record);
}

TEST_F(StallJudge, AJobThatWasKilledWholeBlamesNobody) {
  begin(3);
  for (const int rank : {0, 1, 2}) record(rank, 50, Heartbeat{});
  EXPECT_EQ(blamed(), Names{});
}

}  // namespace
}  // namespace clusterstress

#include "src/verdict/judge_memory.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "base/files.hpp"
#include "src/cli/catalogue.hpp"
#include "src/records/job_records.hpp"
#include "src/records/journal_file.hpp"
#include "src/site/site_files.hpp"
#include "src/verdict/conclusions.hpp"
#include "src/verdict/contention.hpp"
#include "tests/support/fixtures.hpp"

namespace clusterstress {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr FindingKind too_hot{"first.too_hot", Severity::fail};
constexpr Limit hottest{"first.hottest_c", 80};

struct Heat {
  static constexpr std::string_view kind = "heat";
  double celsius = 0;

  void fields(FieldTable& table) { table("celsius", celsius); }
};

// Two checks, whose judges count how often they are asked.
struct RememberedJudges : testing::Test {
  RememberedJudges() {
    const auto first = [this](const Evidence& all, const Site& own, Findings& findings) {
      ++asked[0];
      for (const Recorded<Heat>& heat : all.all<Heat>()) {
        if (heat.celsius <= own.limits[hottest]) continue;
        findings.blame(too_hot, heat.origin, "", "");
      }
    };
    const auto second = [this](const Evidence& all, const Site& /*site*/, Findings& findings) {
      ++asked[1];
      Contention(all).of(0, "second");
      failures_shown = findings.raised.size();
    };
    rulebook = Rulebook({{.check = "first", .rules = {.judges = {{first, {&too_hot}, {&hottest}}}}},
                         {.check = "second", .rules = {.judges = {{second}}}}});
  }

  Findings judged() { return conclude(evidence, site, rulebook, &memory); }
  Origin at(int rank, const std::string& check, int cycle = 0) const {
    return {check, evidence.rank(rank).host, rank, cycle};
  }

  Evidence evidence = make_cluster(2, 1, false);
  Site site;
  Rulebook rulebook;
  JudgeMemory memory;
  std::array<int, 2> asked{};
  std::size_t failures_shown = 0;
};

TEST_F(RememberedJudges, AreAskedAgainOnlyWhenTheirOwnRecordsGrow) {
  EXPECT_THAT(judged().raised, IsEmpty());
  evidence.add(at(1, "first"), Heat{90});
  evidence.add(at(0, "first"), CpuContention{});
  EXPECT_THAT(summarise(judged().raised), ElementsAre("first.too_hot node2"));
  EXPECT_THAT(asked, ElementsAre(2, 1));
  evidence.add(at(0, "second"), CpuContention{});
  EXPECT_THAT(summarise(judged().raised), ElementsAre("first.too_hot node2"));
  EXPECT_THAT(asked, ElementsAre(2, 2));
}

TEST_F(RememberedJudges, AreAskedAgainWhenAnotherJudgeFailsTheirCheck) {
  judged();
  evidence.add(at(1, "second"), Heat{90});
  EXPECT_THAT(summarise(judged().raised), ElementsAre("first.too_hot node2"));
  EXPECT_EQ(failures_shown, 1U);
}

TEST_F(RememberedJudges, DoNotForgetDamage) {
  evidence.add(at(1, "first"), Heat{-1});
  EXPECT_EQ(judged().incomplete.size(), 1U);
  EXPECT_EQ(judged().incomplete.size(), 1U);
}

TEST_F(RememberedJudges, LeaveASoaksEarlierCyclesAlone) {
  evidence.add(at(0, "first", 0), Heat{90});
  evidence.add(at(0, "first", 1), Heat{70});
  judged();
  evidence.add(at(1, "first", 1), Heat{90});
  EXPECT_THAT(summarise(judged().raised), ElementsAre("first.too_hot node1", "first.too_hot node2"));
  EXPECT_THAT(asked, ElementsAre(3, 2));
}

TEST_F(RememberedJudges, AreAskedForANodeTypeOnlyIfItsLimitsBearOnThem) {
  site = parse_site("[[node_type]]\nhosts = 'node2'\nlimits.first.hottest_c = 60", "site.toml", rulebook);
  for (const int rank : {0, 1}) evidence.add(at(rank, "first"), Heat{70});
  EXPECT_THAT(summarise(judged().raised), ElementsAre("first.too_hot node2"));
  EXPECT_THAT(asked, ElementsAre(2, 1));
}

std::vector<std::string> in_words(const Findings& findings) {
  std::vector<std::string> lines = summarise(findings.raised);
  for (const Finding& finding : findings.raised) lines.push_back(finding.message + finding.measured);
  for (const IncompleteWork& work : findings.incomplete) lines.push_back(work.check + work.host + work.reason);
  lines.insert(lines.end(), findings.not_tested.begin(), findings.not_tested.end());
  lines.push_back(fmt::format("{} charts, {} references", findings.distributions.size(), findings.references.size()));
  return lines;
}

const Origin& origin_in(const Record& record) {
  return std::visit([](const Origin& origin) -> const Origin& { return origin; }, record);
}

std::vector<Record> records_by_time(const std::string& journals) {
  std::vector<Record> records;
  for (const std::string& name : list_folder(journals)) {
    if (!name.starts_with("rank-")) continue;
    read_journal_file(std::filesystem::path(journals) / name,
                      [&](const RecordView& record) { records.push_back(record.to_record()); });
  }
  std::ranges::stable_sort(records, {}, [](const Record& record) { return origin_in(record).time_s; });
  return records;
}

TEST(JudgeMemory, ChangesNoFindingAtAnyPointOfTheSavedRuns) {
  const Rulebook& rulebook = catalogue().rulebook();
  std::size_t findings = 0;
  for (const std::string& name : list_folder(SAVED_RUNS)) {
    const std::vector<Record> records = records_by_time(std::filesystem::path(SAVED_RUNS) / name / "journals");
    Evidence evidence;
    JudgeMemory memory;
    const Site site;
    for (const Record& record : records) {
      evidence.add(record);
      if (&record != &records.back() && origin_in(record).check == origin_in((&record)[1]).check) continue;
      const Findings afresh = conclude(evidence, site, rulebook);
      ASSERT_EQ(in_words(conclude(evidence, site, rulebook, &memory)), in_words(afresh)) << name;
      findings += afresh.raised.size();
    }
  }
  EXPECT_GT(findings, 100U);
}

}  // namespace
}  // namespace clusterstress

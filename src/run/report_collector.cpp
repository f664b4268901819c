#include "src/run/report_collector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "src/records/journal.hpp"
#include "src/records/record_line.hpp"
#include "src/records/watchdog_records.hpp"
#include "src/report/report_files.hpp"
#include "src/verdict/conclusions.hpp"

namespace clusterstress {
namespace {

// The reports of this many take some 40 MB, and a few tenths of a second to write.
constexpr int most_ranks_for_whole_reports = 2048;

template <class T>
bool has_as_many(const Evidence& evidence, const Evidence& other) {
  return evidence.packed<T>().size() >= other.packed<T>().size();
}

}  // namespace

void ReportCollector::open(std::string folder, Site site, std::shared_ptr<const EarlierAttempts> earlier) {
  const std::lock_guard lock(mutex_);
  resumed_.follow(std::move(earlier));
  folder_ = std::move(folder);
  site_ = std::move(site);
  memory_ = {};
}

void ReportCollector::take(std::string_view record_lines) {
  const std::lock_guard lock(mutex_);
  LineParser parser;
  for (const std::string_view line : split_lines(record_lines)) {
    if (const std::optional<RecordView> record = parser.parse(line)) {
      evidence_->add(*record);
    } else {
      evidence_->add({placement_phase}, Unfinished{"a record reached rank 0 damaged"});
    }
  }
}

// All that writing the reports needs, in one piece that an errand can own.
struct ReportCollector::Edition {
  Edition(Report judged, CheckReports of_checks)
      : report(std::move(judged)), checks(std::move(of_checks)), overview(report, checks) {}

  const Report report;
  const CheckReports checks;
  const Overview overview;
  std::string summary;  // Once the reports are written.
};

Report ReportCollector::judge_run(JudgeMemory* memory) {
  Findings findings = clusterstress::conclude(*evidence_, site_, job_.catalogue.rulebook(), memory);
  return resumed_.report_of(evidence_, std::move(findings), site_, folder_);
}

Report ReportCollector::publish() {
  const std::lock_guard lock(mutex_);
  Report report = judge_run(&memory_);
  if (report.evidence->run().ranks <= most_ranks_for_whole_reports) {
    write_all(std::make_shared<Edition>(report, job_.catalogue.reports()), /*is_final=*/false);
  } else if (const std::string folder = resumed_.report_folder(folder_); !folder.empty()) {
    write_guarded(
        folder, [report, checks = job_.catalogue.reports(), folder] { write_findings_so_far(report, checks, folder); });
  }
  return report;
}

void ReportCollector::write_all(const std::shared_ptr<Edition>& edition, bool is_final) {
  write_failure_.clear();
  if (const std::string folder = resumed_.report_folder(folder_); !folder.empty()) {
    write_guarded(folder, [edition, folder] { edition->summary = write_reports(edition->overview, folder); });
  }
  // Any other verdict is provisional, and would set off or clear alerts for as long as the run lasts.
  const std::string& path = job_.options.prometheus;
  if (!path.empty() && (is_final || edition->report.verdict == Verdict::fail)) {
    write_guarded(path, [edition, path] { write_prometheus_file(edition->overview, path); });
  }
}

void ReportCollector::write_guarded(const std::string& path, std::function<void()> write) {
  const bool starts = !disk_.hangs();
  try {
    disk_.run(path, std::move(write));
  } catch (const SetupError& failure) {
    write_failure_ = failure.what();
    // A write that was left behind reads on in the evidence once the disk answers, so that must no longer change.
    if (starts && disk_.hangs()) evidence_ = std::make_shared<Evidence>(*evidence_);
  }
}

Verdict ReportCollector::conclude(bool present) {
  const std::lock_guard lock(mutex_);
  memory_ = {};
  Report report = judge_run();
  const auto edition = std::make_shared<Edition>(report, job_.catalogue.reports());
  write_all(edition, /*is_final=*/true);
  const std::string folder = resumed_.report_folder(folder_);
  const bool has_summary = write_failure_.empty() && !folder.empty();
  if (!write_failure_.empty()) {
    fmt::print(stderr, "clusterstress: {}; the last good report is kept\n", write_failure_);
    evidence_->add({placement_phase}, CaughtError{.cause = ErrorCause::setup, .message = write_failure_});
    report = judge_run();
  }
  if (!present && report.verdict != Verdict::fail) return report.verdict;
  if (job_.present) {
    job_.present(report, folder);
  } else {
    fmt::print("{}", has_summary ? edition->summary : render_summary(report, job_.catalogue.reports(), folder));
  }
  std::fflush(stdout);
  return report.verdict;
}

Verdict ReportCollector::conclude_cut_short(std::string_view own_record_lines) {
  const std::lock_guard lock(mutex_);
  take(own_record_lines);
  try {
    auto journalled =
        std::make_shared<Evidence>(disk_.run(folder_, [folder = folder_] { return read_journals(folder); }));
    if (journalled->ranks().size() >= evidence_->ranks().size() && has_as_many<RankFinished>(*journalled, *evidence_) &&
        has_as_many<Stall>(*journalled, *evidence_) && has_as_many<RankStopped>(*journalled, *evidence_)) {
      evidence_ = std::move(journalled);
    }
  } catch (const SetupError&) {
    // Without journals, what was gathered so far is all there is.
  }
  // The other ranks may not have recorded their signals yet, so their silence proves nothing.
  evidence_->add({}, JournalsUnsettled{});
  return conclude();
}

void ReportCollector::end_cycle(int cycle, const Report& report) {
  const std::lock_guard lock(mutex_);
  if (quiet_cycle_ != 0) evidence_->forget_cycle(quiet_cycle_);
  const std::size_t conclusions = report.findings.size() + report.incomplete.size();
  const auto is_new = [&](const Finding& finding) { return finding.first_seen_s > cycle_began_s_; };
  const bool quiet =
      conclusions <= conclusions_so_far_ && std::none_of(report.findings.begin(), report.findings.end(), is_new);
  quiet_cycle_ = quiet ? cycle : 0;
  conclusions_so_far_ = conclusions;
  cycle_began_s_ = report.seconds;
}

}  // namespace clusterstress

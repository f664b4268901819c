#include "src/report/report_files.hpp"

#include <algorithm>
#include <filesystem>
#include <future>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "src/report/comparison/tables.hpp"
#include "src/report/csv.hpp"
#include "src/report/drain.hpp"
#include "src/report/html/sections.hpp"
#include "src/report/prometheus.hpp"
#include "src/report/repair_list.hpp"
#include "src/report/report_json.hpp"
#include "src/report/summary.hpp"
#include "src/report/ticket.hpp"

namespace clusterstress {
namespace {

// The files that say which nodes are at fault, and why.
class FindingFiles {
 public:
  explicit FindingFiles(const std::string& folder)
      : drain_(folder + "/drain.txt"),
        passed_(folder + "/passed.txt"),
        text_(folder + "/report.txt"),
        script_(folder + "/drain.sh") {}

  void write(const Overview& overview, Length length) {
    for (const NodeResult& node : overview.report.nodes) {
      if (node.verdict == Verdict::fail) drain_.write(host_word(node.host) + '\n');
      if (node.accepted) passed_.write(host_word(node.host) + '\n');
    }
    text_.write(summary_text(overview, length, ""));
    script_.write(drain_script(overview));
  }

  void commit() {
    for (AtomicFile* file : {&drain_, &passed_, &text_, &script_}) file->commit();
  }

 private:
  AtomicFile drain_;
  AtomicFile passed_;
  AtomicFile text_;
  AtomicFile script_;
};

// A run writes its reports after every check, and most tickets stay as they were. A node that is no longer at fault,
// as under other limits, loses its ticket.
void write_tickets(const Overview& overview, const std::string& folder, const RunFiles& files) {
  const std::string tickets = folder + "/tickets";
  std::error_code error;
  std::filesystem::create_directory(tickets, error);
  if (error) throw SetupError("cannot make " + tickets + ": " + error.message());
  const std::vector<std::string> earlier = list_folder(tickets);

  const TicketWriter writer(overview, files);
  for (const NodeResult& node : overview.report.nodes) {
    const std::filesystem::path path = folder + '/' + ticket_path(node.host);
    const bool exists = std::ranges::binary_search(earlier, path.filename().string());
    if (overview.failures.contains(node.host)) {
      const std::string text = writer.text_for_node(node.host);
      if (exists && read_file(path, 16 * MiB).value_or("") == text) continue;
      AtomicFile ticket(path);
      ticket.write(text);
      ticket.commit_without_sync();
    } else if (exists) {
      std::filesystem::remove(path, error);
    }
  }
}

void write_changes_file(const Overview& overview, const std::string& folder) {
  const std::string path = folder + "/changes.csv";
  if (!overview.since_baseline) {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
    return;
  }
  AtomicFile file(path);
  write_changes_csv(*overview.since_baseline, file);
  file.commit();
}

}  // namespace

std::string render_summary(const Report& report, const CheckReports& checks, const std::string& folder) {
  return summary_text(Overview(report, checks), Length::screen, folder);
}

std::string write_reports(const Report& report, const CheckReports& checks, const std::string& folder, RunFiles files) {
  return write_reports(Overview(report, checks), folder, std::move(files));
}

std::string write_reports(const Overview& overview, const std::string& folder, RunFiles files) {
  if (files.folder.empty()) files.folder = folder;
  AtomicFile json(folder + "/report.json");
  FindingFiles findings(folder);
  AtomicFile page(folder + "/report.html");
  AtomicFile csv(folder + "/measurements.csv");
  AtomicFile prometheus(folder + "/clusterstress.prom");
  AtomicFile repairs(folder + "/repairs.csv");

  // These two hold every measurement, which on a large cluster takes longer than all the rest.
  constexpr auto beside = std::launch::async | std::launch::deferred;
  auto json_written = std::async(beside, [&] { write_report_json(overview, json); });
  auto csv_written = std::async(beside, [&] { write_measurements_csv(overview.evidence, csv); });
  findings.write(overview, Length::whole);
  page.write(report_page(overview, files));
  write_prometheus(overview, prometheus);
  repairs.write(repairs_csv(overview));
  json_written.get();
  csv_written.get();

  // None replaces its predecessor until all are written, so that a full disk leaves a set that agrees with itself.
  json.commit();
  findings.commit();
  for (AtomicFile* file : {&page, &csv, &prometheus, &repairs}) file->commit();
  write_tickets(overview, folder, files);
  write_changes_file(overview, folder);
  return summary_text(overview, Length::screen, folder);
}

void write_findings_so_far(const Report& report, const CheckReports& checks, const std::string& folder) {
  FindingFiles findings(folder);
  findings.write(Overview(report, checks, Overview::Subjects::faults), Length::so_far);
  findings.commit();
}

void check_prometheus_file(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored) && !std::filesystem::is_regular_file(path, ignored)) {
    throw SetupError("--prometheus: " + printable(path) + " is not a plain file; name one that ends in .prom");
  }
  const AtomicFile never_committed(path);
}

void write_prometheus_file(const Overview& overview, const std::string& path) {
  check_prometheus_file(path);
  AtomicFile file(path);
  write_prometheus(overview, file);
  file.commit();
}

}  // namespace clusterstress

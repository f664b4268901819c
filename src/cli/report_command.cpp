#include <fmt/chrono.h>
#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "src/cli/catalogue.hpp"
#include "src/cli/commands.hpp"
#include "src/cli/sign_off_runs.hpp"
#include "src/records/journal.hpp"
#include "src/report/report_files.hpp"
#include "src/report/sign_off_sheet.hpp"
#include "src/run/rebuild.hpp"
#include "src/verdict/waivers.hpp"

namespace clusterstress {
namespace {

constexpr const char* report_summary =
    "Judges a run's journals and writes its reports again. Given several runs, makes the sign-off sheet.";

constexpr const char* report_examples = R"(Examples:
  clusterstress report run-1                          After a crash, or a job that was cancelled
  clusterstress report run-1 --config stricter.toml   The same records under other limits
  clusterstress report run-1 retest-* --expect-hosts 'node[001-256]' --output signed
  clusterstress report run-1 retest-1 --only-hosts node017   Whether a repaired node is cleared

The exit status is the verdict: 0 pass, 1 hardware at fault, 2 usage or set-up, 3 incomplete.)";

struct ReportRequest {
  std::vector<std::string> folders;
  std::string config;
  std::string baseline;
  std::string output;
  std::string prometheus;
  std::vector<std::string> expected_hosts;
  std::vector<std::string> hosts_of_sheets;
  std::vector<std::string> only_hosts;
  std::string date;
  bool sign_off = false;
};

void make_output_folder(const std::string& folder) {
  std::error_code error;
  if (std::filesystem::exists(journal_folder(folder), error)) {
    throw SetupError(fmt::format("--output: {} holds a run, whose reports would be lost; name another folder", folder));
  }
  std::filesystem::create_directories(folder, error);
  if (error) throw SetupError(fmt::format("cannot make {}: {}", folder, error.message()));
}

// A sheet's folder lists its runs and its hosts, so that it can stand for them in a later sheet.
constexpr const char* list_of_runs = "/runs.txt";
constexpr const char* list_of_hosts = "/hosts.txt";

std::vector<std::string> lines_in(const std::string& path) {
  const std::string text = read_file(path, 64 * MiB).value_or("");
  std::vector<std::string> lines;
  for (const std::string_view line : split_lines(text)) {
    if (!line.empty()) lines.emplace_back(line);
  }
  return lines;
}

// Two sheets may share a run.
void add_run(const std::string& folder, ReportRequest& request) {
  std::error_code ignored;
  const auto is_it = [&](const std::string& known) { return std::filesystem::equivalent(known, folder, ignored); };
  if (std::ranges::none_of(request.folders, is_it)) request.folders.push_back(folder);
}

void add_folder(const std::string& folder, ReportRequest& request) {
  request.sign_off = request.sign_off || !request.folders.empty();
  const std::vector<std::string> runs = lines_in(folder + list_of_runs);
  if (runs.empty()) return add_run(folder, request);
  request.sign_off = true;
  for (const std::string& run : runs) add_run(std::filesystem::proximate(std::filesystem::path(folder) / run), request);
  std::ranges::move(lines_in(folder + list_of_hosts), std::back_inserter(request.hosts_of_sheets));
}

void write_sheet(const SignOff& sheet, const std::string& folder) {
  make_output_folder(folder);
  std::string runs;
  for (const NumberedRun& run : sheet.runs)
    runs += std::filesystem::proximate(run.outcome->folder, folder).string() + '\n';
  std::string hosts;
  for (const std::string& host : sheet.all_hosts) hosts += printable(host) + '\n';
  write_file(folder + "/sign-off.txt", sign_off_text(sheet));
  write_file(folder + "/sign-off.html", sign_off_page(sheet));
  write_file(folder + "/sign-off.csv", sign_off_csv(sheet));
  write_file(folder + "/serial-numbers.csv", serial_numbers_csv(sheet));
  write_file(folder + "/drain.txt", hosts_standing_at(Verdict::fail, sheet));
  write_file(folder + "/passed.txt", hosts_standing_at(Verdict::pass, sheet));
  write_file(folder + list_of_runs, runs);
  write_file(folder + list_of_hosts, hosts);
}

// Once it has freed one large array, glibc keeps up to 64 MiB of free memory for each thread that judges.
void give_freed_memory_back() {
  mallopt(M_MMAP_THRESHOLD, MiB);
  mallopt(M_TRIM_THRESHOLD, MiB);
}

std::string today() { return fmt::format("{:%F}", fmt::gmtime(std::time(nullptr))); }

Verdict report_one_run(const ReportRequest& request) {
  const Report report =
      rebuild_report(request.folders.front(), request.config, request.baseline, catalogue().rulebook());
  const std::string& folder = request.output.empty() ? request.folders.front() : request.output;
  std::error_code ignored;
  if (!std::filesystem::equivalent(folder, request.folders.front(), ignored)) make_output_folder(folder);
  const Overview overview(report, catalogue().reports());
  fmt::print("{}", write_reports(overview, folder, {request.folders.front(), request.config, request.baseline}));
  if (!request.prometheus.empty()) write_prometheus_file(overview, request.prometheus);
  return report.verdict;
}

Verdict report_sign_off(const ReportRequest& request) {
  const JudgedRuns judged = judge_for_sign_off(request.folders, request.config, request.baseline,
                                               request.date.empty() ? today() : request.date);
  SignOffScope scope{request.expected_hosts, request.only_hosts, judged.fewest_nodes};
  // A node that was taken out of the order is no longer among those that --expect-hosts names.
  if (scope.expected_hosts.empty()) scope.expected_hosts = request.hosts_of_sheets;
  const SignOff sheet = sign_off(judged.runs, judged.expectations, scope, judged.objections);
  if (!request.output.empty()) write_sheet(sheet, request.output);
  fmt::print("{}", sign_off_text(sheet));
  return sheet.verdict;
}

}  // namespace

int report_command(const Arguments& arguments) {
  ReportRequest request;
  CommandLine line("clusterstress report", report_summary, report_examples);
  line.repeated("DIR", "", "The folder of a run, or of a sheet, which stands for its runs",
                [&](auto& folder) { add_folder(folder, request); });
  line.option("--config", "FILE.toml", "Judge by this file in place of the run's own", request.config);
  line.option("--baseline", "report.json", "An earlier run to compare with", request.baseline);
  line.option("--output", "DIR", "Write here (default: the run's folder; a sheet is only printed)", request.output);
  line.option("--prometheus", "FILE", "Also replace this file with the run's metrics", request.prometheus);
  line.flag("--sign-off", request.sign_off, "Make the sheet even of one run");
  line.option("--expect-hosts", "LIST", "Hosts that the sheet must account for",
              [&](auto& list) { request.expected_hosts = parse_hosts(list); });
  line.option("--only-hosts", "LIST", "Make the sheet for these hosts alone, as after a retest",
              [&](auto& list) { request.only_hosts = parse_hosts(list); });
  line.option("--date", "YYYY-MM-DD", "The day that the sheet holds waivers to (default: today)", [&](auto& text) {
    if (!is_date(text)) throw SetupError(fmt::format("expected a day such as 2026-06-30, not \"{}\"", printable(text)));
    request.date = text;
  });
  if (!line.parse(arguments)) return 0;
  if (request.folders.empty()) throw SetupError("name the folder of a run: clusterstress report DIR");

  give_freed_memory_back();
  const bool wants_sheet = request.sign_off || !request.expected_hosts.empty() || !request.only_hosts.empty();
  if (!wants_sheet && !request.date.empty()) throw SetupError("--date is for a sheet; add --sign-off");
  if (wants_sheet && !request.prometheus.empty()) throw SetupError("--prometheus is for one run, not for a sheet");
  return static_cast<int>(wants_sheet ? report_sign_off(request) : report_one_run(request));
}

}  // namespace clusterstress

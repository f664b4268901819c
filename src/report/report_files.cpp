#include "src/report/report_files.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "src/report/report_json.hpp"

namespace clusterstress {

std::string render_summary(const Report& report, const std::string& /*folder*/) {
  std::string text = fmt::format("{}\n", name_of(report.verdict));
  for (const Finding& finding : report.findings) {
    text += fmt::format("{} {} {}: {}\n", finding.code, join(finding.hosts, ","), finding.component, finding.message);
  }
  for (const CheckResult& check : report.checks) {
    text += fmt::format("{} {} {}\n", check.name, name_of(check.outcome), check.reason);
  }
  return text;
}

void write_reports(const Report& report, const std::string& folder) {
  std::string drain;
  std::string passed;
  for (const NodeResult& node : report.nodes) {
    if (node.verdict == Verdict::fail) drain += printable(node.host) + '\n';
    if (node.accepted) passed += printable(node.host) + '\n';
  }
  write_file(folder + "/drain.txt", drain);
  write_file(folder + "/passed.txt", passed);
  write_file(folder + "/report.txt", render_summary(report, folder));
  AtomicFile json(folder + "/report.json");
  write_report_json(report, json);
  json.commit();
}

}  // namespace clusterstress

#include "src/report/report_files.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"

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
  write_file(folder + "/report.txt", render_summary(report, folder));
}

}  // namespace clusterstress

#include "src/report/report_files.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "src/report/csv.hpp"
#include "src/report/html/sections.hpp"
#include "src/report/prometheus.hpp"
#include "src/report/report_json.hpp"
#include "src/report/summary.hpp"

namespace clusterstress {

std::string render_summary(const Report& report, const std::string& folder) {
  return summary_text(Overview(report), Length::screen, folder);
}

void write_reports(const Report& report, const std::string& folder) {
  const Overview overview(report);
  AtomicFile json(folder + "/report.json");
  AtomicFile drain(folder + "/drain.txt");
  AtomicFile passed(folder + "/passed.txt");
  AtomicFile text(folder + "/report.txt");
  AtomicFile page(folder + "/report.html");
  AtomicFile csv(folder + "/measurements.csv");
  AtomicFile prometheus(folder + "/clusterstress.prom");

  write_report_json(report, json);
  for (const NodeResult& node : report.nodes) {
    if (node.verdict == Verdict::fail) drain.write(printable(node.host) + '\n');
    if (node.accepted) passed.write(printable(node.host) + '\n');
  }
  text.write(summary_text(overview, Length::whole, ""));
  page.write(report_page(overview));
  write_measurements_csv(overview.evidence, csv);
  prometheus.write(prometheus_text(overview));

  // None replaces its predecessor until all are written, so that a full disk leaves a set that agrees with itself.
  for (AtomicFile* file : {&json, &drain, &passed, &text, &page, &csv, &prometheus}) file->commit();
}

}  // namespace clusterstress

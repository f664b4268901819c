#include <fmt/core.h>

#include "src/cli/commands.hpp"
#include "src/report/report_files.hpp"
#include "src/run/rebuild.hpp"

namespace clusterstress {

int report_command(const Arguments& arguments) {
  std::string folder;
  std::string config;
  std::string baseline;
  CommandLine command_line("clusterstress report", "Judges a run's journals, and writes its reports again.", "");
  command_line.option("DIR", "", "A run's folder", folder);
  command_line.option("--config", "FILE.toml", "Judge by this file in place of the run's own", config);
  command_line.option("--baseline", "report.json", "An earlier run to compare with", baseline);
  if (!command_line.parse(arguments)) return 0;
  if (folder.empty()) throw SetupError("name a run's folder: clusterstress report DIR");

  const Report report = rebuild_report(folder, config, baseline);
  write_reports(report, folder);
  fmt::print("{}", render_summary(report, folder));
  return static_cast<int>(report.verdict);
}

}  // namespace clusterstress

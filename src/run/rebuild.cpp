#include "src/run/rebuild.hpp"

#include <filesystem>

#include "base/files.hpp"
#include "src/records/journal.hpp"
#include "src/site/site_files.hpp"

namespace clusterstress {

Report rebuild_report(const std::string& folder, const std::string& config, const std::string& baseline) {
  const auto evidence = std::make_shared<Evidence>(read_journals(folder));

  Site site;
  if (!config.empty()) {
    site = parse_site(read_input_file(config, largest_config_bytes), config);
  } else if (!evidence->facts("config").empty()) {
    const Fields& recorded = evidence->facts("config").front().fields;
    site = parse_site(recorded.text("text"), recorded.string("path"));
  }
  const std::string own_baseline = baseline_copy_path(folder);
  if (!baseline.empty() || std::filesystem::exists(own_baseline)) {
    site.baseline = read_baseline(baseline.empty() ? own_baseline : baseline);
  }
  return judge(evidence, site);
}

}  // namespace clusterstress

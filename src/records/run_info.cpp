#include "src/records/run_info.hpp"

#include "base/text.hpp"

namespace clusterstress {

Fields to_fields(const RunInfo& run) {
  return {{"id", run.id},
          {"started", run.started},
          {"version", run.version},
          {"command_line", run.command_line},
          {"profile", run.profile},
          {"ranks", run.ranks},
          {"checks", join(run.checks, ",")},
          {"named_checks", join(run.named_checks, ",")},
          {"expected_hosts", run.expected_hosts},
          {"ports", run.ports},
          {"drill", run.drill},
          {"shared_gpus", run.shared_gpus},
          {"front_end", run.front_end},
          {"seed", run.seed},
          {"stall_timeout_s", run.stall_timeout_s}};
}

RunInfo to_run_info(const Fields& fields) {
  const auto list = [&](std::string_view key) {
    const std::vector<std::string_view> pieces = split(fields.text(key), ',');
    return std::vector<std::string>(pieces.begin(), pieces.end());
  };
  return {.id = fields.string("id"),
          .started = fields.string("started"),
          .version = fields.string("version"),
          .command_line = fields.string("command_line"),
          .profile = fields.string("profile"),
          .ranks = parse_number<int>(fields.text("ranks")).value_or(0),
          .checks = list("checks"),
          .named_checks = list("named_checks"),
          .expected_hosts = fields.string("expected_hosts"),
          .ports = fields.string("ports"),
          .drill = fields.string("drill"),
          .shared_gpus = fields.flag("shared_gpus"),
          .front_end = fields.flag("front_end"),
          .seed = fields.count("seed").value_or(0),
          .stall_timeout_s = fields.number("stall_timeout_s").value_or(0)};
}

}  // namespace clusterstress

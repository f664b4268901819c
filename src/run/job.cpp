#include "src/run/job.hpp"

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "collectives/world/launch.hpp"
#include "collectives/world/world.hpp"
#include "src/checks/catalogue.hpp"
#include "src/records/record_line.hpp"
#include "src/report/report_files.hpp"
#include "src/run/drill.hpp"
#include "src/run/journalist.hpp"
#include "src/run/placement.hpp"
#include "src/run/watch.hpp"
#include "src/site/site_files.hpp"
#include "topology/device/blas_threads.hpp"

namespace clusterstress {
namespace {

struct DrillMonitor : Monitor {
  explicit DrillMonitor(const Options& options) : drill(options.inject, detect_launch().value_or(Launch{}).rank) {}
  std::optional<Damage> planted_damage(std::string_view site) override { return drill.damage(site); }
  void planted_delay(std::string_view site, Seconds worked) override {
    std::this_thread::sleep_for(drill.delay(site, worked));
  }
  Drill drill;
};

}  // namespace

int run_job(const Job& job) {
  const Options& options = job.options;
  DrillMonitor monitor(options);
  const World world(monitor);
  const Group group = world.everyone();
  start_logging(host_name(), group.rank(), options.verbose);
  Site site =
      parse_site(options.config.empty() ? "" : read_input_file(options.config, largest_config_bytes), options.config);
  if (!options.baseline.empty()) site.baseline = read_baseline(options.baseline);
  RunInfo run{.id = "1",
              .profile = profile_names()[static_cast<int>(options.profile)],
              .ranks = group.size(),
              .named_checks = options.checks,
              .expected_hosts = options.expected_hosts,
              .ports = join(options.ports, ","),
              .drill = join(options.inject, " "),
              .shared_gpus = options.share_gpus};
  for (const Check& check : job.checks) run.checks.emplace_back(check.name);
  Journalist journalist(host_name(), group.rank());
  journalist.open(options.output, run, group.rank());

  const Seat seat = take_seat(group, options, journalist);
  journalist.note("rank", to_fields(seat.rank));
  Station station{
      seat.rank, {}, std::make_unique<HostDevice>(seat.rank.cpu_model, seat.cores, seat.rank.memory_share_bytes)};
  for (const std::string& line : group.all_gather(to_line(Fact{{}, "rank", to_fields(seat.rank)}))) {
    station.roster.push_back(to_rank_info(std::get<Fact>(*parse_record(line)).fields));
  }
  set_blas_threads(static_cast<int>(seat.cores.size()));
  const std::array watches{make_sensor_watch(station, options), make_port_watch(station, options)};
  for (const Check& check : job.checks) {
    journalist.enter(check.name, 0);
    monitor.drill.enter(check.name, 0);
    const std::string why = check.why_skipped ? check.why_skipped(options, station.roster) : "";
    if (!why.empty()) {
      if (group.leads()) journalist.note("check", {{"state", "skipped"}, {"reason", why}});
      continue;
    }
    if (check.applies_load && seat.rank.gpu && !station.gpu)
      station.gpu = open_gpu(*seat.rank.gpu, seat.rank.gpu_sharers);
    const CheckContext context{
        options, site, group, station, monitor, journalist, budget_of(check.name, options), options.seed.value_or(1)};
    if (check.preflight) check.preflight(context);
    const Stopwatch clock;
    for (auto& watch : watches)
      if (watch) watch->begin_phase();
    check.run(context);
    for (auto& watch : watches)
      if (watch) watch->end_phase(journalist);
    journalist.note("did_part", {});
    group.barrier();
    if (group.leads()) journalist.note("check", {{"state", "ended"}, {"seconds", clock.elapsed().count()}});
  }
  if (group.leads()) journalist.note("run_ended", {});
  const auto evidence = std::make_shared<Evidence>();
  group.gather(journalist.take_news(), [&](int, const std::string& news) {
    for (const std::string_view line : split_lines(news)) evidence->add(*parse_record(line));
  });
  Verdict verdict = Verdict::pass;
  if (group.leads()) {
    const Report report = judge(evidence, site);
    if (!options.output.empty()) write_reports(report, options.output);
    job.present(report, options.output);
    std::fflush(stdout);
    verdict = report.verdict;
  }
  return static_cast<int>(group.broadcast(verdict));
}

}  // namespace clusterstress

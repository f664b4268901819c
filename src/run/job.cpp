#include "src/run/job.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/errors.hpp"
#include "base/log.hpp"
#include "collectives/world/launch.hpp"
#include "collectives/world/world.hpp"
#include "src/records/pod_record.hpp"
#include "src/records/watchdog_records.hpp"
#include "src/run/agreement.hpp"
#include "src/run/planning.hpp"
#include "src/run/runner.hpp"
#include "src/run/watchdog/watchdog.hpp"

namespace clusterstress {
namespace {

// Where the ranks of one launch leave their heartbeats until MPI lets them agree on the run's folder.
std::string start_folder(const Job& job, const Launch& launch) {
  if (launch.ranks < 2 || launch.job.empty() || (job.is_front_end && job.options.output.empty())) return {};
  std::error_code ignored;
  const auto output = std::filesystem::absolute(job.options.output.empty() ? "new" : job.options.output, ignored);
  return (output / "..").lexically_normal() / (".clusterstress-starting-" + launch.job);
}

// One process's part in a job, from before MPI starts until after it ends.
class Process {
 public:
  Process(const Job& job, const Launch& launch)
      : job_(job),
        launch_(launch),
        monitor_(Deadlines(job.options.stall_timeout, launch.ranks)),
        journal_(host_name(), launch.rank, monitor_.disk),
        watches_(journal_),
        collector_(job, monitor_.disk),
        watchdog_(monitor_, journal_, watches_, std::max(launch.ranks, 1), start_folder(job, launch),
                  [this] { return static_cast<int>(write_final_report()); }) {}

  int run() {
    if (kubernetes_node()) journal_.record(KubernetesPod{kernel_host_name()});
    const World world(monitor_);
    Verdict verdict = Verdict::setup;
    try {
      verdict = run_in(world.everyone());
    } catch (const SetupError& error) {
      if (launch_.rank == 0) fmt::print(stderr, "clusterstress: {}\n", error.what());
    } catch (const std::exception& error) {
      // The others wait for this rank, and are ended by its exit or by their watchdogs.
      journal_.record_last(RankStopped{.error = error.what()});
      log_warning(error.what());
      std::_Exit(static_cast<int>(launch_.rank == 0 ? write_final_report() : Verdict::incomplete));
    }
    watchdog_.enter_teardown(static_cast<int>(verdict));
    monitor_.roll_call.close();
    return static_cast<int>(verdict);
  }

 private:
  Verdict run_in(const Group& everyone) {
    if (everyone.size() == 1 && launch_.fewest_ranks > 1) return report_launcher_mismatch();
    if (!all_ranks_can_compare(everyone)) leave_mixed_job();
    if (const auto differences = compare_ranks(job_, everyone); everyone.any(!differences.empty())) {
      for (const RanksDiffer& difference : differences) journal_.record(difference);
      return everyone.broadcast(everyone.leads() ? write_final_report() : Verdict::setup);
    }
    monitor_.drill.plant(planted_faults(job_), everyone.rank());
    const Preparation preparation = prepare(job_, everyone, monitor_.disk);
    collector_.open(preparation.folder, preparation.site, preparation.earlier);
    monitor_.roll_call.open(everyone);
    everyone.barrier();
    journal_.start_clock(everyone.rank());
    agree_on(everyone, [&] {
      is_journalling_ = true;
      journal_.open(preparation.folder, preparation.run);
      watchdog_.enter_run(preparation.folder);
    });
    if (everyone.leads() && !job_.is_front_end) journal_.record(plan_of(job_.options, job_.checks));
    if (everyone.leads() && !job_.options.config.empty()) {
      journal_.record(SiteFileCopy{job_.options.config, preparation.config_text});
    }
    if (everyone.leads() && job_.options.duration && job_.options.profile != Profile::soak) {
      log_warning("--duration is ignored without --profile soak");
      journal_.not_tested("a run as long as --duration", "only --profile soak uses that option");
    }
    return Runner(job_, preparation, everyone, monitor_, journal_, watches_, collector_).run();
  }

  // The other ranks would never reach MPI_Finalize. The launcher ends them when this one exits.
  [[noreturn]] static void leave_mixed_job() {
    log_warning("some ranks run the first release of clusterstress; compare `clusterstress --version` on every node");
    std::_Exit(static_cast<int>(Verdict::setup));
  }

  Verdict report_launcher_mismatch() {
    if (launch_.rank != 0) {
      // Without the job's size, rank 0 may have no way to tell.
      if (launch_.ranks == 0)
        log_warning("the launcher does not match " + mpi_library_version() + ", so each rank is alone");
      std::this_thread::sleep_for(Seconds(monitor_.deadlines.final_report));
      return Verdict::setup;
    }
    journal_.record(LauncherMismatch{launch_.fewest_ranks, mpi_library_version()});
    return write_final_report();
  }

  Verdict write_final_report() {
    try {
      if (!is_journalling_.exchange(true)) {
        const Preparation preparation = prepare_alone(job_, launch_.ranks, monitor_.disk);
        collector_.open(preparation.folder, preparation.site, preparation.earlier);
        journal_.open(preparation.folder, preparation.run);
        // This is how the job scripts learn that the run is over, should the launcher wait on for a lost host.
        if (!preparation.folder.empty()) {
          monitor_.disk.run(preparation.folder, [folder = preparation.folder] { claim_final_report(folder); });
        }
      }
    } catch (const SetupError& error) {
      fmt::print(stderr, "clusterstress: {}\n", error.what());
    }
    return collector_.conclude_cut_short(journal_.drain_pending());
  }

  const Job& job_;
  const Launch launch_;
  std::atomic<bool> is_journalling_ = false;
  RankMonitor monitor_;
  JournalWriter journal_;
  Watches watches_;
  ReportCollector collector_;
  Watchdog watchdog_;
};

}  // namespace

int run_job(const Job& job) {
  const Launch launch = detect_launch().value_or(Launch{});
  start_logging(host_name(), launch.rank, job.options.verbose);
  return Process(job, launch).run();
}

}  // namespace clusterstress

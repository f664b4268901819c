#include "src/run/watchdog/watchdog.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "base/errors.hpp"
#include "base/log.hpp"
#include "collectives/world/launch.hpp"
#include "src/records/journal.hpp"
#include "src/run/watchdog/signals.hpp"
#include "src/run/watchdog/stall_detection.hpp"

namespace clusterstress {
namespace {

constexpr Seconds tick(0.05);
// A longer gap between two ticks means that the process was stopped, and does not count against anybody.
constexpr Seconds longest_tick(0.5);
// mpirun kills a rank one second after it has asked it to stop.
constexpr Seconds time_for_last_readings(0.3);

// What `errand` gives for the folder, or `otherwise` if there is none or it hangs.
template <class Result, class Errand>
Result ask_folder(const DiskGuard& disk, const std::string& folder, Result otherwise, Errand errand) {
  try {
    return folder.empty() ? otherwise : disk.run(folder, [folder, errand] { return errand(folder); });
  } catch (const SetupError&) {
    return otherwise;
  }
}

// A rank that cannot see rank 0's journal writes to a disk of its own, where a report would lack most of the job.
Claim claim_if_shared(const std::string& folder) {
  std::error_code error;
  if (std::filesystem::exists(journal_path(folder, 0), error)) return claim_final_report(folder);
  return error ? Claim::impossible : Claim::lost;
}

}  // namespace

Watchdog::Watchdog(RankMonitor& monitor, JournalWriter& journal, Watches& watches, int ranks, std::string start_folder,
                   FinalReport final_report)
    : monitor_(monitor), journal_(journal), watches_(watches), ranks_(ranks), final_report_(std::move(final_report)) {
  pthread_getcpuclockid(pthread_self(), &main_thread_clock_);
  catch_stop_signals();
  move_heartbeats(std::move(start_folder));
  thread_ = std::thread(&Watchdog::watch, this);
}

Watchdog::~Watchdog() {
  // An orderly exit would flush the files of an errand that is stuck, and so hang too.
  if (!monitor_.disk.settle() && stage_ == Stage::teardown) {
    std::fflush(stdout);
    _exit(status_);
  }
  dismissed_ = true;
  thread_.join();
}

void Watchdog::enter_run(const std::string& run_folder) {
  const std::lock_guard lock(mutex_);
  stage_ = Stage::run;
  move_heartbeats(run_folder);
}

void Watchdog::enter_teardown(int status) {
  const std::lock_guard lock(mutex_);
  move_heartbeats("");
  stage_ = Stage::teardown;
  stage_began_s_ = monitor_.threads.now();
  status_ = status;
}

void Watchdog::move_heartbeats(std::string folder) {
  if (heartbeats_) heartbeats_->withdraw();
  heartbeats_.reset();
  folder_ = std::move(folder);
  if (folder_.empty()) return;
  const std::string job = ranks_ > 1 ? "job " + detect_launch().value_or(Launch{}).job : "";
  heartbeats_.emplace(folder_, job, own_heartbeat(), monitor_.disk, monitor_.deadlines);
}

int Watchdog::keep_time() {
  const int signal = await_signal(tick);
  monitor_.threads.advance(std::min(since_tick_.elapsed(), longest_tick));
  since_tick_.restart();
  return signal;
}

void Watchdog::watch() {
  for (double next_call_s = 0; !dismissed_;) {
    const int signal = keep_time();
    const std::lock_guard lock(mutex_);
    const double now_s = monitor_.threads.now();
    if (stage_ == Stage::teardown) {
      if (signal == 0 && now_s - stage_began_s_ < monitor_.deadlines.mpi_start_or_end()) continue;
      if (signal == 0) log_detail("teardown did not end; leaving without it");
      _exit(status_);
    }
    if (signal != 0) {
      monitor_.halt();
      end_run(Verdict::incomplete, own_heartbeat(signal), [&] {
        journal_.record_last(RankStopped{signal});
        return journal_.origin().rank == 0;
      });
    }
    if (now_s < next_call_s) continue;
    next_call_s = now_s + monitor_.deadlines.call;
    if (heartbeats_) heartbeats_->post(own_heartbeat());
    stage_ == Stage::start ? check_start() : check_run();
  }
}

// MPI_Init cannot be polled, and every rank waits in it for the slowest. But those that wait keep waking to look, while
// one that is stuck in a driver uses no processor time at all.
Condition Watchdog::own_condition() {
  Condition condition = monitor_.threads.condition();
  timespec used{};
  if (stage_ != Stage::start || clock_gettime(main_thread_clock_, &used) != 0) return condition;
  const double cpu_s = static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
  if (cpu_s != main_thread_cpu_s_) main_thread_ran_s_ = monitor_.threads.now();
  main_thread_cpu_s_ = cpu_s;
  condition.working = condition.working || monitor_.threads.now() - main_thread_ran_s_ > monitor_.deadlines.stall;
  return condition;
}

StampedHeartbeat Watchdog::own_heartbeat(int signal) {
  return {journal_.origin(), {to_activity(own_condition()), signal, journal_.has_failed()}};
}

void Watchdog::check_start() {
  const bool leads = journal_.origin().rank == 0;
  // Rank 0 goes first if it can.
  if (monitor_.threads.condition().idle_s < monitor_.deadlines.mpi_start_or_end() + (leads ? 0 : 1)) return;
  const StampedHeartbeat me = own_heartbeat();
  end_run(Verdict::fail, me, [&] {
    const bool writes_report = claim(claim_final_report) == Claim::won || leads;
    if (writes_report) record_stall(all_hidden(ranks_), me);
    return writes_report;
  });
}

void Watchdog::salvage_if_quiet() {
  const bool is_quiet = monitor_.threads.condition().quiet_s > monitor_.deadlines.stall / 2;
  if (is_quiet && !was_quiet_) watches_.salvage();
  was_quiet_ = is_quiet;
}

void Watchdog::check_run() {
  salvage_if_quiet();
  if (const std::optional<RollCall::Relay> relay = monitor_.roll_call.relay()) return check_relay(*relay);

  const Deadlines& deadlines = monitor_.deadlines;
  const std::vector<RankHeard> ranks = monitor_.roll_call.every_rank();
  const Trouble trouble = find_trouble(ranks, deadlines);
  if (trouble == Trouble::none) return;
  if (trouble == Trouble::deadlock) {
    // Every rank still listens, so the run can leave this step behind. A later check may well find the cause.
    if (monitor_.abandon_step()) {
      journal_.record(Deadlock{to_activity(ranks.front().condition)});
      deadlock_seen_s_ = monitor_.threads.now();
    }
    if (monitor_.threads.now() - deadlock_seen_s_ < deadlines.deadlock() - deadlines.stall) return;
  }
  const StampedHeartbeat me = own_heartbeat();
  end_run(Verdict::fail, me, [&] {
    claim(claim_final_report);
    record_stall(ranks, me);
    return true;
  });
}

void Watchdog::check_relay(const RollCall::Relay& relay) {
  const Deadlines& deadlines = monitor_.deadlines;
  const double unheard_s = relay.heard.silent_s + monitor_.threads.condition().deaf_s;
  if (unheard_s < deadlines.heartbeat_stale()) return;
  const StampedHeartbeat me = own_heartbeat();
  // The launcher may be unable to pass on that the run is over.
  if (*saw_claim_) end_run(Verdict::fail, me, [] { return false; });
  if (unheard_s < deadlines.relay_silent()) return look_for_a_claim();

  end_run(Verdict::fail, me, [&] {
    std::vector<RankHeard> ranks = all_hidden(std::max(ranks_, me.origin.rank + 1));
    ranks[relay.heard.rank] = relay.heard;
    record_stall(ranks, me);
    // Where the disk cannot settle who speaks for rank 0, rank 1 does.
    const Claim outcome = claim(claim_if_shared);
    const bool is_deputy = me.origin.rank == 1 && relay.heard.silent_s > deadlines.stall;
    return outcome == Claim::won || (outcome == Claim::impossible && is_deputy);
  });
}

void Watchdog::look_for_a_claim() {
  if (folder_.empty() || monitor_.threads.now() < next_look_s_) return;
  next_look_s_ = monitor_.threads.now() + monitor_.deadlines.beat;
  monitor_.disk.start([folder = folder_, saw_claim = saw_claim_] {
    if (final_report_is_claimed(folder)) *saw_claim = true;
  });
}

Claim Watchdog::claim(Claim (*how)(const std::string& folder)) const {
  return ask_folder(monitor_.disk, folder_, Claim::impossible, how);
}

void Watchdog::record_stall(const std::vector<RankHeard>& ranks, const StampedHeartbeat& witness) {
  const Heartbeats on_disk = ask_folder(monitor_.disk, folder_, Heartbeats{}, read_heartbeats);
  const std::optional<RollCall::Relay> relay = monitor_.roll_call.relay();
  for (RankAtStall& account : describe_ranks(ranks, on_disk, witness, monitor_.deadlines)) {
    // A deputy has no placement records to look a host up in.
    if (relay && relay->heard.rank == account.rank) account.host = relay->host;
    if (witness.origin.rank == 0 || is_telling(account, monitor_.deadlines)) journal_.record(account);
  }
  journal_.record_last(Stall{witness.beat.activity});
}

// This thread only keeps the clock going, by which a disk that hangs is given up, and ends the process if all else
// fails.
void Watchdog::end_run(Verdict verdict, const StampedHeartbeat& last, const LastWords& last_words) {
  const int status = static_cast<int>(verdict);
  const double linger_s = monitor_.deadlines.final_report;
  monitor_.disk.hurry();
  if (heartbeats_) heartbeats_->post_last(last);
  // A resumed run starts from the counters as they then are, so errors that are not recorded now are never seen.
  watches_.salvage();
  std::thread([&] {
    if (!watches_.await_salvage(time_for_last_readings)) {
      journal_.not_tested("some error counters in the check that was cut short", "they were not read in time");
    }
    const bool writes_report = last_words();
    monitor_.halt();
    if (writes_report) _exit(write_final_report());
    // The rank that writes the report loses as long again in finding out that the disk hangs.
    std::this_thread::sleep_for(Seconds(linger_s));
    if (!monitor_.disk.settle()) std::this_thread::sleep_for(Seconds(linger_s));
    _exit(status);
  }).detach();
  const double limit_s = monitor_.threads.now() + 2 * linger_s + 60;
  while (monitor_.threads.now() < limit_s) keep_time();
  _exit(status);
}

int Watchdog::write_final_report() const {
  const int status = final_report_();
  std::fflush(stdout);
  if (stage_ != Stage::start) return status;
  ask_folder(monitor_.disk, folder_, false, [](const std::string& folder) {
    std::error_code error;
    std::filesystem::remove_all(folder, error);
    return !error;
  });
  return status;
}

}  // namespace clusterstress

#include "src/run/watchdog/disk_guard.hpp"

#include <algorithm>
#include <condition_variable>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "src/run/watchdog/rank_monitor.hpp"

namespace clusterstress {

// An errand's thread never touches the monitor, which may be gone by the time that the disk answers.
struct DiskGuard::State : std::enable_shared_from_this<State> {
  struct Errand {
    double started_s = 0;
    bool is_small = false;
  };

  explicit State(RankMonitor& its_monitor) : monitor(its_monitor) {}

  std::uint64_t launch(std::function<void()> work, bool is_small) {
    std::unique_lock lock(mutex);
    const std::uint64_t number = ++launched;
    under_way[number] = {monitor.threads.now(), is_small};
    lock.unlock();
    const auto carry_out = [self = shared_from_this(), number, errand = std::move(work)] {
      errand();
      const std::lock_guard ending(self->mutex);
      self->under_way.erase(number);
      self->ended.notify_all();
    };
    try {
      std::thread(carry_out).detach();
    } catch (const std::system_error&) {
      carry_out();  // A limit on threads must not cost a record.
    }
    return number;
  }

  double patience_s(const Errand& errand) const {
    constexpr double slack_for_reports_s = 30;
    const Deadlines& deadlines = monitor.deadlines;
    if (!is_hurried) return deadlines.disk_silent();
    return deadlines.final_report + (errand.is_small ? 0 : slack_for_reports_s);
  }

  bool hangs() {
    const std::lock_guard lock(mutex);
    return std::ranges::any_of(under_way, [this](const auto& each) {
      return monitor.threads.now() - each.second.started_s > patience_s(each.second);
    });
  }

  // False if the disk hangs first.
  template <class Predicate>
  bool wait_for(Predicate done) {
    for (;;) {
      if (std::unique_lock lock(mutex); ended.wait_for(lock, std::chrono::milliseconds(20), done)) return true;
      if (hangs()) return false;
      monitor.keep_alive();
    }
  }

  RankMonitor& monitor;
  std::atomic<bool> is_hurried = false;
  std::mutex mutex;
  std::condition_variable ended;
  std::uint64_t launched = 0;
  std::map<std::uint64_t, Errand> under_way;
};

DiskGuard::DiskGuard(RankMonitor& monitor) : state_(std::make_shared<State>(monitor)) {}

void DiskGuard::start(std::function<void()> errand, Size size) const {
  if (!state_) return errand();
  state_->launch(std::move(errand), size == Size::small);
}

void DiskGuard::await(const std::string& folder, std::function<void()> errand) const {
  if (!state_) return errand();
  if (!hangs()) {
    const std::uint64_t number = state_->launch(std::move(errand), false);
    if (state_->wait_for([&] { return !state_->under_way.contains(number); })) return;
  }
  throw SetupError("cannot write to " + printable(folder) + ": its file system does not answer");
}

bool DiskGuard::hangs() const { return state_ && state_->hangs(); }

bool DiskGuard::settle() const {
  return !state_ || state_->wait_for([this] { return state_->under_way.empty(); });
}

void DiskGuard::hurry() const {
  if (state_) state_->is_hurried = true;
}

}  // namespace clusterstress

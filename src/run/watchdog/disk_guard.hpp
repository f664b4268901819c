#pragma once

#include <functional>
#include <future>
#include <memory>
#include <string>

namespace clusterstress {

class RankMonitor;

// Keeps a disk that hangs from hanging the rank, or from making it look stalled. Whatever touches the output folder
// runs as an errand on a thread of its own. An errand may outlive its caller, so it must own all that it uses.
//
// Copies are the same guard, and any thread may call.
class DiskGuard {
 public:
  // For a command without a watchdog: errands run on the caller's thread, however long they take.
  DiskGuard() = default;
  explicit DiskGuard(RankMonitor& monitor);

  // A run that is being cut short has less patience with a small errand.
  enum class Size { small, large };
  // For a write that nobody waits for. It must not throw.
  void start(std::function<void()> errand, Size size = Size::small) const;

  // Gives what the errand returns or throws, and answers the roll call meanwhile. Throws a SetupError that names
  // `folder` if the disk hangs, and does so at once while an earlier errand shows that it still does.
  template <class Errand>
  auto run(const std::string& folder, Errand errand) const {
    const auto task = std::make_shared<std::packaged_task<std::invoke_result_t<Errand>()>>(std::move(errand));
    auto result = task->get_future();
    await(folder, [task] { (*task)(); });
    return result.get();
  }

  bool hangs() const;
  // Waits for every errand. False if the disk hangs.
  bool settle() const;
  // For a run that is being cut short, which has seconds left rather than a stall timeout.
  void hurry() const;

 private:
  struct State;

  void await(const std::string& folder, std::function<void()> errand) const;

  std::shared_ptr<State> state_;
};

}  // namespace clusterstress

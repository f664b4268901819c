#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "src/run/watch.hpp"

namespace clusterstress {

// All of a rank's watches. Members are for the main thread, unless they say otherwise.
class Watches {
 public:
  explicit Watches(Recorder& recorder) : recorder_(recorder) {}

  // The self must last until close().
  void open(const RankContext& self, const Options& options);
  // Null is ignored.
  void add(std::unique_ptr<Watch> watch);
  void close();
  void begin_phase();
  void end_phase();
  // From any thread, between open() and close(). Never blocks.
  std::string status_text() const { return watches_.front()->status_text(); }

  // For the watchdog, when the phase may never end: the Xid or the downed link behind a stall must reach the journal.
  // Returns at once, since a driver that hangs the rank may hang the reading too.
  void salvage();
  // From any thread. False if that is not done after `patience`.
  bool await_salvage(Seconds patience) const;

 private:
  Recorder& recorder_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Watch>> watches_;
  std::atomic<bool> salvaging_ = false;
  std::jthread salvager_;
};

}  // namespace clusterstress

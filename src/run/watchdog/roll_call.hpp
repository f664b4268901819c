#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "collectives/world/mailbox.hpp"
#include "src/run/watchdog/roll_book.hpp"

namespace clusterstress {

// Each rank's main thread keeps telling its relay how it is doing, and the relay answers and passes the news on towards
// rank 0. It does so from inside its waits too, so the ranks that wait for a stopped one keep answering and only that
// one falls silent. It goes over MPI, and needs neither a port of its own nor a shared file system.
//
// It also spreads the word that a step must be abandoned.
class RollCall {
 public:
  struct Relay {
    RankHeard heard;
    std::string host;
  };

  RollCall(const ThreadTracker& threads, Deadlines deadlines) : vitals_(threads), deadlines_(deadlines) {}

  // These are for the main thread. Opening and closing are collective.
  void open(const Group& everyone);
  void close();
  void tick();

  // These are for any thread.
  void abandon(int step);
  bool is_abandoned(int step) const { return abandoned_step_ >= step; }
  // On rank 0, while the roll call is open. Otherwise empty.
  std::vector<RankHeard> every_rank() const;
  // On the other ranks, likewise.
  std::optional<Relay> relay() const;

 private:
  void take(const Mailbox::Letter& letter, double now_s);
  void send(int receiver, const BranchDigest& digest);
  // What a relay answers: its own condition alone.
  BranchDigest answer() const { return {{.condition = vitals_.condition(), .rank = rank_}}; }

  const ThreadTracker& vitals_;
  Deadlines deadlines_;
  std::optional<Mailbox> mailbox_;
  int rank_ = 0;
  double next_call_s_ = 0;
  int announced_step_ = 0;
  std::atomic<int> abandoned_step_ = 0;

  // Only the main thread changes these, so it reads them without the lock.
  mutable std::mutex mutex_;
  RelayTree tree_;  // On rank 0.
  std::optional<RollBook> book_;
  std::optional<Relay> relay_;
  double relay_heard_s_ = 0;
  double listened_s_ = 0;
};

}  // namespace clusterstress

#pragma once

#include <memory>

#include "collectives/communicator/communicator.hpp"

namespace clusterstress {

class NcclLibrary;

inline constexpr const char* waiting_for_a_transfer = "a transfer between ranks";

// For a group of one, on any device: every operation is a copy.
std::unique_ptr<Communicator> make_lone_communicator(Monitor& monitor, std::string_view library);

// Collective. MPI counts in ints, so it is handed a buffer in pieces of at most `piece_bytes`, a multiple of 8.
// MPI's own all-gather and reduce-scatter serve only up to `largest_direct_group` members: see mpi_doubling.hpp.
std::unique_ptr<Communicator> make_mpi_communicator(const Group& group, std::size_t piece_bytes = GiB,
                                                    int largest_direct_group = 64);

// Collective, on the calling thread's GPU. Only in a build with CUDA.
std::unique_ptr<Communicator> make_nccl_communicator(const Group& group, bool shared_gpus,
                                                     std::optional<int> most_multiprocessors = {});
std::unique_ptr<Communicator> make_nccl_communicator(const NcclLibrary& nccl, const Group& group, bool shared_gpus);

// A transfer that is part of a queue's work, and so ends at a mark.
class QueuedTransfer : public Transfer {
 public:
  QueuedTransfer(Monitor& monitor, Queue& queue) : monitor_(monitor), end_(queue.mark()) {}

  bool done() override { return end_->reached(); }
  void precede(Queue& queue) override { queue.follow(*end_); }
  void finish() override {
    const Waiting waiting(monitor_, waiting_for_a_transfer);
    wait_until(monitor_, Patience::spin, [this] { return done(); });
    monitor_.progress();
  }

 private:
  Monitor& monitor_;
  std::shared_ptr<Mark> end_;
};

// A communicator whose operations are a queue's work. A mark costs a GPU half as much as a small operation does, so of
// repeated operations only the last needs a transfer.
class QueuedCommunicator : public Communicator {
 public:
  Pending repeat(Queue& /*queue*/, int times, const std::function<Pending()>& operation) final {
    for (repeats_left_ = times - 1; repeats_left_ > 0; --repeats_left_) operation();
    return operation();
  }

 protected:
  bool needs_transfer() const { return repeats_left_ == 0; }

 private:
  int repeats_left_ = 0;
};

}  // namespace clusterstress

#include <boost/mpi/communicator.hpp>

#include <algorithm>
#include <exception>
#include <functional>
#include <stdexcept>
#include <vector>

#include "base/narrow.hpp"
#include "collectives/communicator/elements.hpp"
#include "collectives/communicator/implementations.hpp"
#include "collectives/communicator/mpi_reduction.hpp"
#include "collectives/world/mpi_error.hpp"

namespace clusterstress {
namespace {

// What a communicator shares with its transfers, which may outlive it.
struct Channel {
  Group group;
  std::exception_ptr failure;  // Met by a transfer that could not throw it.

  void check_health() const {
    if (failure) std::rethrow_exception(failure);
  }
};

class MpiTransfer final : public Transfer {
 public:
  explicit MpiTransfer(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}
  MpiTransfer(const MpiTransfer&) = delete;
  MpiTransfer& operator=(const MpiTransfer&) = delete;

  // On a GPU, the queue's later work follows a dropped transfer. The host's queue has no such order, so this waits.
  ~MpiTransfer() override {
    if (complete_ || std::uncaught_exceptions() > 0) return;
    try {
      finish();
    } catch (...) {
      channel_->failure = std::current_exception();
    }
  }

  MPI_Request* new_request() { return &requests_.emplace_back(MPI_REQUEST_NULL); }
  void when_done(std::function<void()> step) { last_steps_.push_back(std::move(step)); }

  // One element that covers `size_bytes` of each block. Counting in these also keeps MPI's own offsets out of ints.
  MPI_Datatype slice_type(int size_bytes, std::size_t block_bytes) {
    MPI_Datatype run = MPI_DATATYPE_NULL;
    MPI_Datatype slice = MPI_DATATYPE_NULL;
    check_mpi(MPI_Type_contiguous(size_bytes, MPI_BYTE, &run), "MPI_Type_contiguous");
    check_mpi(MPI_Type_create_resized(run, 0, narrow<MPI_Aint>(block_bytes), &slice), "MPI_Type_create_resized");
    check_mpi(MPI_Type_commit(&slice), "MPI_Type_commit");
    MPI_Type_free(&run);
    when_done([slice]() mutable { MPI_Type_free(&slice); });
    return slice;
  }

  bool done() override {
    if (complete_) return true;
    channel_->check_health();
    int all_done = 0;
    check_mpi(MPI_Testall(narrow<int>(requests_.size()), requests_.data(), &all_done, MPI_STATUSES_IGNORE),
              "MPI_Testall");
    if (all_done == 0) return false;
    for (const auto& step : last_steps_) step();
    complete_ = true;
    return true;
  }

  void finish() override {
    Monitor& monitor = channel_->group.monitor();
    const Waiting waiting(monitor, waiting_for_a_transfer);
    wait_until(monitor, Patience::spin, [this] { return done(); });
    monitor.progress();
  }

  void precede(Queue& /*queue*/) override { finish(); }

 private:
  std::shared_ptr<Channel> channel_;
  std::vector<MPI_Request> requests_;
  std::vector<std::function<void()>> last_steps_;
  bool complete_ = false;
};

class MpiCommunicator final : public Communicator {
 public:
  // Its own copy of the group keeps its messages apart from the group's.
  MpiCommunicator(const Group& group, std::size_t piece_bytes)
      : channel_(std::make_shared<Channel>(Channel{group.split(0)})),
        mpi_(channel_->group.mpi()),
        piece_bytes_(piece_bytes) {}

  int rank() const override { return channel_->group.rank(); }
  int size() const override { return channel_->group.size(); }
  std::string_view library() const override { return "mpi"; }
  void check_health() override { channel_->check_health(); }

  Pending all_reduce(Queue& queue, ConstBytes in, Bytes out, ElementType type, Reduction how) override {
    auto transfer = begin(queue);
    const MpiReduction reduction = mpi_reduction(type, how);
    for_each_piece(out.size(), [&](std::size_t at, int size_bytes) {
      check_mpi(MPI_Iallreduce(source(in, out, at), &out[at], count(size_bytes, type), reduction.type,
                               reduction.operation, mpi_, transfer->new_request()),
                "MPI_Iallreduce");
    });
    complete_average(*transfer, out, type, how);
    return transfer;
  }

  Pending reduce(Queue& queue, ConstBytes in, Bytes out, ElementType type, Reduction how, int root) override {
    auto transfer = begin(queue);
    add_reduce(*transfer, in, out, type, how, root);
    return transfer;
  }

  Pending reduce_scatter(Queue& queue, ConstBytes in, Bytes out, ElementType type, Reduction how) override {
    auto transfer = begin(queue);
    if (out.empty()) return transfer;
    // MPI's own operation cannot be cut into pieces, and in place it puts the result where NCCL does not.
    if (in.size() > piece_bytes_ || out.data() == &in[rank() * out.size()]) {
      for (int root = 0; root < size(); ++root) {
        add_reduce(*transfer, in.subspan(root * out.size(), out.size()), out, type, how, root);
      }
      return transfer;
    }
    const MpiReduction reduction = mpi_reduction(type, how);
    check_mpi(MPI_Ireduce_scatter_block(in.data(), out.data(), count(out.size(), type), reduction.type,
                                        reduction.operation, mpi_, transfer->new_request()),
              "MPI_Ireduce_scatter_block");
    complete_average(*transfer, out, type, how);
    return transfer;
  }

  Pending all_gather(Queue& queue, ConstBytes in, Bytes out) override {
    auto transfer = begin(queue);
    place(queue, in, out.subspan(rank() * in.size(), in.size()));
    for_each_piece(in.size(), [&](std::size_t at, int size_bytes) {
      check_mpi(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, &out[at], 1,
                               transfer->slice_type(size_bytes, in.size()), mpi_, transfer->new_request()),
                "MPI_Iallgather");
    });
    return transfer;
  }

  Pending all_to_all(Queue& queue, ConstBytes in, Bytes out) override {
    auto transfer = begin(queue);
    const std::size_t block_bytes = out.size() / size();
    for_each_piece(block_bytes, [&](std::size_t at, int size_bytes) {
      MPI_Datatype slice = transfer->slice_type(size_bytes, block_bytes);
      check_mpi(MPI_Ialltoall(source(in, out, at), 1, slice, &out[at], 1, slice, mpi_, transfer->new_request()),
                "MPI_Ialltoall");
    });
    return transfer;
  }

  Pending broadcast(Queue& queue, ConstBytes in, Bytes out, int root) override {
    auto transfer = begin(queue);
    if (rank() == root) place(queue, in, out);
    for_each_piece(out.size(), [&](std::size_t at, int size_bytes) {
      check_mpi(MPI_Ibcast(&out[at], size_bytes, MPI_BYTE, root, mpi_, transfer->new_request()), "MPI_Ibcast");
    });
    return transfer;
  }

  Pending exchange(Queue& queue, std::span<const Outgoing> sends, std::span<const Incoming> receives) override {
    auto transfer = begin(queue);
    for (const Incoming& message : receives) {
      for_each_piece(message.data.size(), [&](std::size_t at, int size_bytes) {
        check_mpi(MPI_Irecv(&message.data[at], size_bytes, MPI_BYTE, message.sender, 0, mpi_, transfer->new_request()),
                  "MPI_Irecv");
      });
    }
    for (const Outgoing& message : sends) {
      for_each_piece(message.data.size(), [&](std::size_t at, int size_bytes) {
        check_mpi(
            MPI_Isend(&message.data[at], size_bytes, MPI_BYTE, message.receiver, 0, mpi_, transfer->new_request()),
            "MPI_Isend");
      });
    }
    return transfer;
  }

 private:
  static int count(std::size_t size_bytes, ElementType type) { return narrow<int>(size_bytes / element_bytes(type)); }

  static const void* source(ConstBytes in, Bytes out, std::size_t at) {
    return in.data() == out.data() ? MPI_IN_PLACE : static_cast<const void*>(&in[at]);
  }

  static void place(Queue& queue, ConstBytes in, Bytes out) {
    if (in.data() != out.data()) queue.copy(out.data(), in.data(), out.size());
  }

  std::unique_ptr<MpiTransfer> begin(const Queue& queue) {
    if (queue.stream() != nullptr) throw std::logic_error("MPI cannot be handed a GPU's memory");
    check_health();
    return std::make_unique<MpiTransfer>(channel_);
  }

  template <class Start>
  void for_each_piece(std::size_t size_bytes, Start&& start) const {
    for (std::size_t at = 0; at < size_bytes; at += piece_bytes_) {
      start(at, narrow<int>(std::min(piece_bytes_, size_bytes - at)));
    }
  }

  void add_reduce(MpiTransfer& transfer, ConstBytes in, Bytes out, ElementType type, Reduction how, int root) {
    const MpiReduction reduction = mpi_reduction(type, how);
    const bool receives = rank() == root;
    for_each_piece(in.size(), [&](std::size_t at, int size_bytes) {
      check_mpi(
          MPI_Ireduce(receives ? source(in, out, at) : &in[at], receives ? &out[at] : nullptr, count(size_bytes, type),
                      reduction.type, reduction.operation, root, mpi_, transfer.new_request()),
          "MPI_Ireduce");
    });
    if (receives) complete_average(transfer, out, type, how);
  }

  void complete_average(MpiTransfer& transfer, Bytes sums, ElementType type, Reduction how) const {
    if (how == Reduction::average) transfer.when_done([=, members = size()] { divide_elements(sums, type, members); });
  }

  std::shared_ptr<Channel> channel_;
  MPI_Comm mpi_;
  std::size_t piece_bytes_;
};

}  // namespace

std::unique_ptr<Communicator> make_mpi_communicator(const Group& group, std::size_t piece_bytes) {
  return std::make_unique<MpiCommunicator>(group, piece_bytes);
}

}  // namespace clusterstress

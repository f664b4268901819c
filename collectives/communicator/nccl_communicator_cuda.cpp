#include <exception>
#include <list>
#include <vector>

#include "collectives/communicator/elements.hpp"
#include "collectives/communicator/implementations.hpp"
#include "collectives/communicator/nccl_handle.hpp"
#include "collectives/communicator/nccl_registration.hpp"
#include "topology/device/cuda.hpp"

namespace clusterstress {
namespace {

ncclDataType_t to_nccl(ElementType type) {
  switch (type) {
    case ElementType::int8: return ncclInt8;
    case ElementType::uint8: return ncclUint8;
    case ElementType::int32: return ncclInt32;
    case ElementType::uint32: return ncclUint32;
    case ElementType::int64: return ncclInt64;
    case ElementType::uint64: return ncclUint64;
    case ElementType::fp16: return ncclFloat16;
    case ElementType::bf16: return ncclBfloat16;
    case ElementType::fp32: return ncclFloat32;
    // By number, since the header of an older NCCL has no names for them.
    case ElementType::fp8_e4m3: return static_cast<ncclDataType_t>(10);
    case ElementType::fp8_e5m2: return static_cast<ncclDataType_t>(11);
    default: return ncclFloat64;
  }
}

ncclRedOp_t to_nccl(Reduction how) {
  switch (how) {
    case Reduction::product: return ncclProd;
    case Reduction::min: return ncclMin;
    case Reduction::max: return ncclMax;
    case Reduction::average: return ncclAvg;
    default: return ncclSum;
  }
}

class NcclTransfer final : public QueuedTransfer {
 public:
  NcclTransfer(Monitor& monitor, Queue& queue, std::weak_ptr<const NcclHandle> handle)
      : QueuedTransfer(monitor, queue), handle_(std::move(handle)) {}
  NcclTransfer(const NcclTransfer&) = delete;
  NcclTransfer& operator=(const NcclTransfer&) = delete;

  // The kernel may never end now, and buffers that are younger than the communicator are about to be freed.
  ~NcclTransfer() override {
    if (!complete_ && std::uncaught_exceptions() > 0) NcclHandle::abort_all();
  }

  bool done() override {
    if (complete_) return true;
    const bool ended = QueuedTransfer::done();
    // An aborted kernel ends too, so the communicator is asked second.
    if (const auto handle = handle_.lock()) handle->check_health();
    complete_ = ended;
    return complete_;
  }

 private:
  std::weak_ptr<const NcclHandle> handle_;
  bool complete_ = false;
};

class NcclCommunicator final : public QueuedCommunicator {
 public:
  NcclCommunicator(const NcclLibrary& nccl, const Group& group, bool shared_gpus,
                   std::optional<int> most_multiprocessors)
      : nccl_(nccl),
        monitor_(group.monitor()),
        rank_(group.rank()),
        size_(group.size()),
        handle_(std::make_shared<NcclHandle>(nccl, group, shared_gpus, most_multiprocessors)) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::string_view library() const override { return "nccl"; }
  void check_health() override { handle_->check_health(); }

  Pending all_reduce(Queue& queue, ConstBytes in, Bytes out, ElementType type, Reduction how) override {
    return queued(queue, "ncclAllReduce",
                  nccl_.ncclAllReduce(in.data(), out.data(), in.size() / element_bytes(type), to_nccl(type),
                                      to_nccl(how), handle_->get(), stream_of(queue)));
  }

  Pending reduce(Queue& queue, ConstBytes in, Bytes out, ElementType type, Reduction how, int root) override {
    return queued(queue, "ncclReduce",
                  nccl_.ncclReduce(in.data(), out.data(), in.size() / element_bytes(type), to_nccl(type), to_nccl(how),
                                   root, handle_->get(), stream_of(queue)));
  }

  Pending reduce_scatter(Queue& queue, ConstBytes in, Bytes out, ElementType type, Reduction how) override {
    return queued(queue, "ncclReduceScatter",
                  nccl_.ncclReduceScatter(in.data(), out.data(), out.size() / element_bytes(type), to_nccl(type),
                                          to_nccl(how), handle_->get(), stream_of(queue)));
  }

  Pending all_gather(Queue& queue, ConstBytes in, Bytes out) override {
    return queued(queue, "ncclAllGather",
                  nccl_.ncclAllGather(in.data(), out.data(), in.size(), ncclInt8, handle_->get(), stream_of(queue)));
  }

  Pending broadcast(Queue& queue, ConstBytes in, Bytes out, int root) override {
    const void* const source = rank_ == root ? in.data() : out.data();
    return queued(
        queue, "ncclBroadcast",
        nccl_.ncclBroadcast(source, out.data(), out.size(), ncclInt8, root, handle_->get(), stream_of(queue)));
  }

  Pending all_to_all(Queue& queue, ConstBytes in, Bytes out) override {
    const std::size_t block_bytes = out.size() / size_;
    std::vector<Outgoing> sends;
    std::vector<Incoming> receives;
    for (int member = 0; member < size_; ++member) {
      sends.push_back({member, in.subspan(member * block_bytes, block_bytes)});
      receives.push_back({member, out.subspan(member * block_bytes, block_bytes)});
    }
    return exchange(queue, sends, receives);
  }

  Pending exchange(Queue& queue, std::span<const Outgoing> sends, std::span<const Incoming> receives) override {
    ncclComm_t communicator = handle_->get();
    // NCCL keeps the first error inside a group for ncclGroupEnd, which must be reached in any case.
    nccl_.check(nccl_.ncclGroupStart(), "ncclGroupStart");
    for (const auto& [receiver, data] : sends) {
      if (!data.empty()) nccl_.ncclSend(data.data(), data.size(), ncclInt8, receiver, communicator, stream_of(queue));
    }
    for (const auto& [sender, data] : receives) {
      if (!data.empty()) nccl_.ncclRecv(data.data(), data.size(), ncclInt8, sender, communicator, stream_of(queue));
    }
    return queued(queue, "ncclSend and ncclRecv", nccl_.ncclGroupEnd());
  }

  Pending aggregate(Queue& queue, int times, const std::function<Pending()>& operation) override {
    nccl_.check(nccl_.ncclGroupStart(), "ncclGroupStart");
    is_aggregating_ = true;
    const auto end_group = [this] {
      is_aggregating_ = false;
      return nccl_.ncclGroupEnd();
    };
    try {
      for (int time = 0; time < times; ++time) operation();
    } catch (...) {
      end_group();
      throw;
    }
    return queued(queue, "a group of operations", end_group());
  }

  bool register_memory(Bytes memory, Registration kind) override {
    return registrations_.emplace_back(*handle_, memory, kind).is_in_force();
  }

 private:
  Pending queued(Queue& queue, const char* call, ncclResult_t status) {
    if (is_aggregating_) {
      nccl_.check(status, call);  // Nothing is on the stream until the group ends.
      return nullptr;
    }
    handle_->settle(status, call);
    if (!needs_transfer()) return nullptr;
    return std::make_unique<NcclTransfer>(monitor_, queue, handle_);
  }

  const NcclLibrary& nccl_;
  Monitor& monitor_;
  int rank_;
  int size_;
  std::shared_ptr<NcclHandle> handle_;
  std::list<NcclRegistration> registrations_;
  bool is_aggregating_ = false;
};

}  // namespace

std::unique_ptr<Communicator> make_nccl_communicator(const Group& group, bool shared_gpus,
                                                     std::optional<int> most_multiprocessors) {
  return std::make_unique<NcclCommunicator>(NcclLibrary::linked(), group, shared_gpus, most_multiprocessors);
}

std::unique_ptr<Communicator> make_nccl_communicator(const NcclLibrary& nccl, const Group& group, bool shared_gpus) {
  return std::make_unique<NcclCommunicator>(nccl, group, shared_gpus, std::nullopt);
}

}  // namespace clusterstress

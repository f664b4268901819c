#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "collectives/world/group.hpp"
#include "topology/device/device.hpp"

namespace clusterstress {

enum class ElementType { int8, uint8, int32, uint32, int64, uint64, fp16, bf16, fp32, fp64, fp8_e4m3, fp8_e5m2 };
enum class Reduction { sum, product, min, max, average };
// What NCCL is told of a buffer beforehand, so that it can do without copies. A symmetric one is alike on all members.
enum class Registration { none, local, symmetric };

// An operation under way. Its buffers belong to it until it is done, or until a queue that it precedes has moved on.
class Transfer {
 public:
  virtual ~Transfer() = default;

  // Never blocks. MPI moves data only inside such calls, so poll between pieces of work to overlap the two.
  virtual bool done() = 0;
  // Polls until done. Counts as Waiting, and then as progress.
  virtual void finish() = 0;
  // Holds the queue's later work back until this is done. NCCL returns at once; MPI has to finish() first.
  virtual void precede(Queue& queue) = 0;
};

struct Outgoing {
  int receiver;
  ConstBytes data;
};

struct Incoming {
  int sender;
  Bytes data;
};

// Moves device memory between the members of a group: NCCL between GPUs, MPI between hosts.
//
// An operation starts once the work before it on `queue` is done. All members issue the same operations in the same
// order, also across communicators. Buffers may be empty, of any size, and in place as NCCL defines that. Members are
// for the main thread alone, and throw Abandoned, CommunicationError or DeviceError.
//
// Declare a communicator after the buffers that it works on: when a failure unwinds, it must abort its kernels before
// their memory can be freed.
class Communicator {
 public:
  using Pending = std::unique_ptr<Transfer>;

  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual std::string_view library() const = 0;  // "nccl" or "mpi"

  [[nodiscard]] virtual Pending all_reduce(Queue& queue, ConstBytes in, Bytes out, ElementType type, Reduction how) = 0;
  [[nodiscard]] virtual Pending reduce(Queue& queue, ConstBytes in, Bytes out, ElementType type, Reduction how,
                                       int root) = 0;
  [[nodiscard]] virtual Pending reduce_scatter(Queue& queue, ConstBytes in, Bytes out, ElementType type,
                                               Reduction how) = 0;
  [[nodiscard]] virtual Pending all_gather(Queue& queue, ConstBytes in, Bytes out) = 0;
  [[nodiscard]] virtual Pending all_to_all(Queue& queue, ConstBytes in, Bytes out) = 0;
  // `in` matters only on the root, where it may be `out`.
  [[nodiscard]] virtual Pending broadcast(Queue& queue, ConstBytes in, Bytes out, int root) = 0;
  // Only the members named take part. Messages between two members match in order, and both sides know their sizes.
  [[nodiscard]] virtual Pending exchange(Queue& queue, std::span<const Outgoing> sends,
                                         std::span<const Incoming> receives) = 0;

  // Starts `operation`, which calls one of the members above on `queue`, `times` in a row, and gives the last.
  [[nodiscard]] virtual Pending repeat(Queue& queue, int times, const std::function<Pending()>& operation);
  // The same, but NCCL gets them as one group, which it may run side by side. MPI has no groups, and takes turns.
  [[nodiscard]] virtual Pending aggregate(Queue& queue, int times, const std::function<Pending()>& operation);

  // Collective. `memory` is from allocate_for_nccl(), and stays registered while this lives. False if NCCL declines,
  // as it does where it has no use for that. Throws SetupError if the library lacks it altogether.
  virtual bool register_memory(Bytes memory, Registration kind);

  // Throws if the library has reported a failure. For loops that poll a queue rather than a Transfer.
  virtual void check_health() = 0;
};

// Collective. The members' devices are all GPUs or all hosts. `shared_gpus` says that some members use the same GPU,
// which NCCL allows only over sockets. Traffic that runs beneath a computation can be kept to `most_multiprocessors`.
std::unique_ptr<Communicator> make_communicator(const Group& group, Device& device, bool shared_gpus,
                                                std::optional<int> most_multiprocessors = {});

}  // namespace clusterstress

#pragma once

// Only *_cuda.cpp files include this.

#include "collectives/communicator/nccl_library.hpp"
#include "collectives/world/group.hpp"

namespace clusterstress {

// The life of one non-blocking ncclComm_t. Nothing here blocks on another rank without polling the monitor, so a rank
// can always be called away and abort.
class NcclHandle {
 public:
  // Collective.
  NcclHandle(const NcclLibrary& nccl, const Group& group, bool shared_gpus, std::optional<int> most_multiprocessors);
  // Collective, unless a failure is unwinding.
  ~NcclHandle();
  NcclHandle(const NcclHandle&) = delete;
  NcclHandle& operator=(const NcclHandle&) = delete;

  // Throws once the communicator has been aborted.
  ncclComm_t get() const;
  void check_health() const { in_progress(); }

  // Takes a call's status, and returns when the call has really been made: until then its kernel is not on the stream.
  void settle(ncclResult_t status, const char* call) const;

  // Freeing anything on a GPU waits for all of its kernels, so one communicator cannot go while another is stuck.
  static void abort_all() noexcept;

 private:
  bool in_progress() const;
  void close();

  const NcclLibrary& nccl_;
  ScopedEnvironment environment_;
  Monitor& monitor_;
  Seconds time_to_connect_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace clusterstress

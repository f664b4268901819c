#include <fmt/core.h>

#include <cstdlib>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include "collectives/communicator/nccl_handle.hpp"
#include "collectives/world/launch.hpp"
#include "topology/device/cuda.hpp"

namespace clusterstress {
namespace {

std::vector<NcclHandle*> live_handles;

// NCCL refuses two ranks on one GPU of one host, so each rank poses as a host. NCCL reads this once in a process.
void pose_as_a_host(int world_rank) {
  setenv("NCCL_HOSTID", fmt::format("{}-rank{}", host_name(), world_rank).c_str(), /*replace=*/1);
}

// NCCL shows no progress while it loads kernels and connects, which takes longer the more ranks there are.
Seconds time_to_connect(int ranks) { return Seconds(20 + 0.01 * ranks); }

}  // namespace

NcclHandle::NcclHandle(const NcclLibrary& nccl, const Group& group, bool shared_gpus,
                       [[maybe_unused]] std::optional<int> most_multiprocessors)
    : nccl_(nccl),
      environment_(nccl.settings()),
      monitor_(group.monitor()),
      time_to_connect_(time_to_connect(group.size())) {
  if (shared_gpus) pose_as_a_host(group.world_rank());
  ncclUniqueId id{};
  if (group.leads()) {
    const Working working(monitor_, "ncclGetUniqueId");
    nccl_.check(nccl_.ncclGetUniqueId(&id), "ncclGetUniqueId");
  }
  id = group.broadcast(id);

  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 17, 0)
  config.maxCTAs = most_multiprocessors.value_or(NCCL_CONFIG_UNDEF_INT);
#endif
  live_handles.push_back(this);
  try {
    const Waiting waiting(monitor_, "ncclCommInitRank");
    settle(nccl_.ncclCommInitRankConfig(&communicator_, group.size(), id, group.rank(), &config), "ncclCommInitRank");
  } catch (...) {
    abort_all();
    std::erase(live_handles, this);
    throw;
  }
  nccl_.log().drain();
}

NcclHandle::~NcclHandle() {
  try {
    if (communicator_ != nullptr && std::uncaught_exceptions() == 0) close();
  } catch (...) {
    abort_all();  // Whatever interrupted the close comes up again in the rank's next wait.
  }
  if (communicator_ != nullptr) abort_all();
  std::erase(live_handles, this);
}

void NcclHandle::close() {
  const Waiting waiting(monitor_, "ncclCommDestroy");
  settle(nccl_.ncclCommFinalize(communicator_), "ncclCommFinalize");
  nccl_.ncclCommDestroy(std::exchange(communicator_, nullptr));
  nccl_.log().drain();
  monitor_.progress();
}

void NcclHandle::abort_all() noexcept {
  int gpu = 0;
  cudaGetDevice(&gpu);
  std::vector<std::jthread> aborts;
  for (NcclHandle* handle : live_handles) {
    if (handle->communicator_ == nullptr) continue;
    aborts.emplace_back([gpu, &nccl = handle->nccl_, doomed = std::exchange(handle->communicator_, nullptr)] {
      cudaSetDevice(gpu);
      nccl.ncclCommAbort(doomed);
    });
  }
  if (aborts.empty()) return;
  const Waiting waiting(live_handles.front()->monitor_, "ncclCommAbort");
  aborts.clear();
}

ncclComm_t NcclHandle::get() const {
  if (communicator_ == nullptr) throw CommunicationError("the NCCL communicator was aborted after a failure");
  return communicator_;
}

bool NcclHandle::in_progress() const {
  ncclResult_t state = ncclSuccess;
  nccl_.check(nccl_.ncclCommGetAsyncError(get(), &state), "ncclCommGetAsyncError");
  nccl_.check(state, "NCCL");
  return state == ncclInProgress;
}

void NcclHandle::settle(ncclResult_t status, const char* call) const {
  if (status == ncclSuccess) return;
  try {
    nccl_.check(status, call);
    const Waiting waiting(monitor_, call);
    const Stopwatch waited;
    wait_until(monitor_, Patience::doze, [&] {
      if (!in_progress()) return true;
      if (waited.elapsed() < time_to_connect_) monitor_.progress();
      return false;
    });
  } catch (...) {
    abort_all();
    throw;
  }
}

}  // namespace clusterstress

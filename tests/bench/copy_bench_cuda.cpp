// The pcie check's verified copies, beside a bare loop of cudaMemcpyAsync on the same card.
#include <fmt/core.h>

#include "base/statistics.hpp"
#include "burn/pcie/host_copies.hpp"
#include "topology/device/cuda.hpp"
#include "topology/device/gpu_device.hpp"
#include "topology/device/host_device.hpp"

using namespace clusterstress;

namespace {

constexpr int trials = 5;

// Ten unchecked copies of 1 GiB, back to back.
double bare_rate(void* to, const void* from) {
  constexpr int repeats = 10;
  check_cuda(cudaMemcpy(to, from, GiB, cudaMemcpyDefault), "cudaMemcpy");
  const Stopwatch clock;
  for (int i = 0; i < repeats; ++i) check_cuda(cudaMemcpyAsync(to, from, GiB, cudaMemcpyDefault), "cudaMemcpyAsync");
  check_cuda(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  return billions_per_second(static_cast<double>(repeats * GiB), clock.elapsed());
}

}  // namespace

int main() {
  const auto gpus = visible_gpus();
  if (!gpus.known() || gpus->empty()) {
    fmt::print("skipped: no GPU ({})\n", gpus.reason());
    return 0;
  }
  Monitor monitor;
  const std::unique_ptr<Device> gpu = open_gpu(gpus->front());
  HostDevice host("", {}, 0);
  const Buffer pinned = gpu->allocate_staging(GiB);
  const Buffer on_gpu = gpu->allocate(GiB);
  const std::unique_ptr<Queue> queue = gpu->make_queue();
  queue->write_pattern(on_gpu.bytes(), 1);
  queue->finish(monitor);
  HostCopies copies(*gpu, host, host_copy_bytes, 1, monitor);

  fmt::print("{}\n{:8} {:>10} {:>10} {:>6}\n", gpu->name(), "GB/s", "verified", "bare", "ratio");
  for (const CopyDirection direction : {CopyDirection::to_host, CopyDirection::to_gpu}) {
    std::vector<double> ours;
    std::vector<double> bare;
    for (int trial = 0; trial < trials; ++trial) {
      bare.push_back(direction == CopyDirection::to_gpu ? bare_rate(on_gpu.data(), pinned.data())
                                                        : bare_rate(pinned.data(), on_gpu.data()));
      const CopyResult result = copies.measure(direction, Seconds(0.25), Group::alone(monitor));
      if (result.mismatch) return 1;
      ours.push_back(result.gb_per_s);
    }
    fmt::print("{:8} {:10.1f} {:10.1f} {:6.3f}\n", name_of(direction), median(ours), median(bare),
               median(ours) / median(bare));
  }
}

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include "base/narrow.hpp"
#include "burn/kernels/gpu_libraries.hpp"
#include "topology/device/cuda.hpp"

namespace clusterstress {
namespace {

// A CUB algorithm that is given no workspace says how much it wants.
template <class Algorithm>
KernelCall with_workspace(const Workbench& bench, const char* name, Algorithm algorithm) {
  const cudaStream_t stream = stream_of(bench.queue);
  std::size_t wanted_bytes = 0;
  check_cuda(algorithm(nullptr, wanted_bytes, stream), name);
  return [=, workspace = std::make_shared<Buffer>(bench.device.allocate(wanted_bytes))] {
    std::size_t size_bytes = workspace->size_bytes();
    check_cuda(algorithm(workspace->data(), size_bytes, stream), name);
  };
}

}  // namespace

KernelCall GpuLibraries::reduction(const std::uint64_t* in, std::uint64_t* out, std::size_t count) const {
  return with_workspace(bench_, "cub::DeviceReduce", [=](void* space, std::size_t& size_bytes, cudaStream_t stream) {
    return cub::DeviceReduce::Sum(space, size_bytes, in, out, narrow<int>(count), stream);
  });
}

KernelCall GpuLibraries::scan(const std::uint64_t* in, std::uint64_t* out, std::size_t count) const {
  return with_workspace(bench_, "cub::DeviceScan", [=](void* space, std::size_t& size_bytes, cudaStream_t stream) {
    return cub::DeviceScan::InclusiveSum(space, size_bytes, in, out, narrow<int>(count), stream);
  });
}

KernelCall GpuLibraries::sort(const std::uint32_t* in, std::uint32_t* out, std::size_t count) const {
  return with_workspace(bench_, "cub::DeviceRadixSort", [=](void* space, std::size_t& size_bytes, cudaStream_t stream) {
    return cub::DeviceRadixSort::SortKeys(space, size_bytes, in, out, narrow<int>(count), 0, 32, stream);
  });
}

}  // namespace clusterstress

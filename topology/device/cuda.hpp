#pragma once

// What all CUDA code shares. Only *.cu and *_cuda.cpp files include this.

#include <cuda_runtime_api.h>

#include <string>

#include "base/errors.hpp"
#include "topology/device/queue.hpp"

namespace clusterstress {

inline void check_cuda(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would report this error again.
  const std::string message = std::string(call) + ": " + cudaGetErrorString(status);
  switch (status) {
    case cudaErrorMemoryAllocation: throw OutOfMemory(message);
    case cudaErrorInsufficientDriver:
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorSystemDriverMismatch:
    case cudaErrorSystemNotReady:
    case cudaErrorDevicesUnavailable: throw SetupError(message);
    default: throw DeviceError(message);
  }
}

inline void check_launch(const char* kernel) { check_cuda(cudaGetLastError(), kernel); }

inline cudaStream_t stream_of(const Queue& queue) { return static_cast<cudaStream_t>(queue.stream()); }

// An attribute of the calling thread's GPU.
inline int gpu_attribute(cudaDeviceAttr attribute) {
  int ordinal = 0;
  int value = 0;
  check_cuda(cudaGetDevice(&ordinal), "cudaGetDevice");
  check_cuda(cudaDeviceGetAttribute(&value, attribute, ordinal), "cudaDeviceGetAttribute");
  return value;
}

}  // namespace clusterstress

#include "burn/pcie/peer_copies.hpp"
#include "topology/device/cuda.hpp"

namespace clusterstress {
namespace {

// A system that allows no direct path is not broken. Any other failure is the GPU's.
Unknown refusal(cudaError_t status, const char* call) {
  switch (status) {
    case cudaErrorPeerAccessUnsupported:
    case cudaErrorTooManyPeers:
    case cudaErrorMapBufferObjectFailed:
    case cudaErrorNotSupported:
    case cudaErrorNotPermitted:
    case cudaErrorOperatingSystem:
    case cudaErrorInvalidValue:
    case cudaErrorInvalidDevice:
    case cudaErrorInvalidResourceHandle:
    case cudaErrorDeviceUninitialized: cudaGetLastError(); break;
    default: check_cuda(status, call);
  }
  return {std::string(call) + ": " + cudaGetErrorString(status)};
}

Reading<std::string> offer(const Buffer& buffer) {
  cudaIpcMemHandle_t handle{};
  const cudaError_t status = cudaIpcGetMemHandle(&handle, buffer.data());
  if (status != cudaSuccess) return refusal(status, "cudaIpcGetMemHandle");
  return std::string(handle.reserved, sizeof handle.reserved);
}

Reading<std::shared_ptr<void>> open(const std::string& name) {
  cudaIpcMemHandle_t handle{};
  name.copy(handle.reserved, sizeof handle.reserved);
  void* memory = nullptr;
  const cudaError_t status = cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess);
  if (status != cudaSuccess) return refusal(status, "cudaIpcOpenMemHandle");
  return std::shared_ptr<void>(memory, cudaIpcCloseMemHandle);
}

}  // namespace

MemorySharing cuda_memory_sharing() { return {offer, open}; }

}  // namespace clusterstress

#pragma once

namespace clusterstress {

// Code under `if constexpr (built_with_cuda)` may call functions that only a CUDA build defines.
inline constexpr bool built_with_cuda = CLUSTERSTRESS_WITH_CUDA != 0;

}  // namespace clusterstress

// Marks a function that kernels and host code share.
#ifdef __CUDACC__
#define HOST_AND_DEVICE __host__ __device__
#else
#define HOST_AND_DEVICE
#endif

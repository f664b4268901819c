#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "topology/device/device.hpp"

namespace clusterstress {

enum class Kernel { fft, reduction, scan, sort, spmv, stencil };

struct KernelInfo {
  Kernel kernel;
  std::string_view name;  // Also the site of a drill.
  std::string_view unit;
  double work_per_element;  // In the unit's terms.
};

inline constexpr std::array all_kernels{
    KernelInfo{Kernel::fft, "fft", "GFLOP/s", 50},  // By convention 5 log2(1024).
    KernelInfo{Kernel::reduction, "reduction", "GB/s", 8}, KernelInfo{Kernel::scan, "scan", "GB/s", 16},
    KernelInfo{Kernel::sort, "sort", "GB/s", 4},           KernelInfo{Kernel::spmv, "spmv", "GFLOP/s", 2},
    KernelInfo{Kernel::stencil, "stencil", "GB/s", 8},
};

// No kernel needs more memory than this.
inline constexpr std::size_t kernel_bytes_per_element = 32;

struct KernelPlan {
  std::size_t elements = 0;  // A power of two, from 2^12 to 2^30.
  std::uint64_t seed = 0;
  Seconds time{};  // Set-up included. There are three runs however short it is.
};

struct KernelResult {
  double rate = 0;  // Of the fastest run, without its check.
  int runs = 0;
  int wrong_runs = 0;
  Mismatch mismatch;  // Positions count elements of the output.
};

// Runs a kernel again and again on a GPU, or on the calling thread's core, and checks every element of every result.
KernelResult measure_kernel(Device& device, Monitor& monitor, const KernelInfo& kernel, const KernelPlan& plan);

}  // namespace clusterstress

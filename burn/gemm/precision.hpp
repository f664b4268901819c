#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace clusterstress {

enum class Precision { fp64, fp32, tf32, fp16, bf16, fp8, int8 };

inline constexpr std::array all_precisions{Precision::fp64, Precision::fp32, Precision::tf32, Precision::fp16,
                                           Precision::bf16, Precision::fp8,  Precision::int8};

struct Format {
  const char* name;
  const char* activity;  // For the monitor.
  std::size_t input_bytes;
  std::size_t result_bytes;
};

// fp8 is E4M3 with bf16 results, and int8 has int32 results.
constexpr Format format_of(Precision precision) {
  return std::array<Format, all_precisions.size()>{{
      {"fp64", "the fp64 GEMM", 8, 8},
      {"fp32", "the fp32 GEMM", 4, 4},
      {"tf32", "the tf32 GEMM", 4, 4},
      {"fp16", "the fp16 GEMM", 2, 2},
      {"bf16", "the bf16 GEMM", 2, 2},
      {"fp8", "the fp8 GEMM", 1, 2},
      {"int8", "the int8 GEMM", 1, 4},
  }}[static_cast<std::size_t>(precision)];
}

constexpr std::string_view name_of(Precision precision) { return format_of(precision).name; }

}  // namespace clusterstress

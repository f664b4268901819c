#pragma once

#include <bitset>
#include <string>
#include <string_view>
#include <vector>

namespace clusterstress {

inline constexpr int most_cpus = 8192;  // As in Linux.
inline constexpr std::size_t longest_cpu_list_bytes = 65536;

// Indexed by the operating system's CPU numbers.
using CpuSet = std::bitset<most_cpus>;

inline bool overlap(const CpuSet& left, const CpuSet& right) { return (left & right).any(); }

// In rising order.
std::vector<int> members_of(const CpuSet& cpus);

// Reads the kernel's notation, such as "0-3,16-19", with taskset's strides ("0-30:2"). Throws SetupError.
CpuSet parse_cpu_list(std::string_view list);
std::string format_cpu_list(const CpuSet& cpus);

}  // namespace clusterstress

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace clusterstress {

// What can still be allocated under one limit without swapping or being killed. Page cache counts as free.
struct MemoryRoom {
  std::uint64_t limit_id = 0;  // The same for all processes of a machine that are under this limit.
  std::uint64_t free_bytes = 0;
};

// The limits that this process is under: the machine's memory, and every cgroup (v1 or v2) above it that sets one.
// `root` is put before /proc and /sys.
std::vector<MemoryRoom> find_memory_rooms(const std::string& root = "");

// 0 for a node that has no memory or cannot be read.
std::uint64_t numa_free_bytes(int numa_node, const std::string& root = "");

}  // namespace clusterstress

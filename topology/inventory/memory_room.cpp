#include "topology/inventory/memory_room.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace clusterstress {
namespace {

constexpr std::uint64_t unlimited = std::uint64_t{1} << 62;  // cgroup v1 writes "no limit" as nearly 2^63.

std::string text_of(const std::string& path) { return read_file(path, 16 * MiB).value_or(""); }

// The number that follows a word, in files such as meminfo and memory.stat.
std::optional<std::uint64_t> number_after(std::string_view text, std::string_view key) {
  for (const std::string_view line : split_lines(text)) {
    const std::vector<std::string_view> words = split_words(line);
    const auto found = std::find(words.begin(), words.end(), key);
    if (words.end() - found >= 2) return parse_number<std::uint64_t>(found[1]);
  }
  return std::nullopt;
}

std::uint64_t free_and_cached_bytes(std::string_view meminfo) {
  std::uint64_t kibibytes = 0;
  for (const char* key : {"MemFree:", "Active(file):", "Inactive(file):"})
    kibibytes += number_after(meminfo, key).value_or(0);
  return kibibytes * KiB;
}

std::uint64_t machine_free_bytes(const std::string& root) {
  const std::string meminfo = text_of(root + "/proc/meminfo");
  if (const auto kibibytes = number_after(meminfo, "MemAvailable:")) return *kibibytes * KiB;
  return static_cast<std::uint64_t>(sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

bool lists_memory(std::string_view controllers) {
  const std::vector<std::string_view> names = split(controllers, ',');
  return std::count(names.begin(), names.end(), "memory") != 0;
}

// This process's place in the v2 hierarchy, or in v1's for memory. Lines read "ID:CONTROLLERS:PATH".
std::string own_cgroup(const std::string& root, bool is_v2) {
  const std::string memberships = text_of(root + "/proc/self/cgroup");
  for (const std::string_view line : split_lines(memberships)) {
    const std::vector<std::string_view> parts = split(line, ':');
    if (parts.size() < 3 || !(is_v2 ? parts[1].empty() : lists_memory(parts[1]))) continue;
    return std::string(line.substr(parts[0].size() + parts[1].size() + 2));
  }
  return "/";
}

void add_room(const std::string& folder, bool is_v2, std::vector<MemoryRoom>& rooms) {
  const auto count = [&](const char* file, std::uint64_t otherwise) {
    return read_count(folder + '/' + file).value_or(otherwise);
  };
  const std::string statistics = text_of(folder + "/memory.stat");
  const auto statistic = [&](const std::string& key) {
    return number_after(statistics, (is_v2 ? "" : "total_") + key).value_or(0);
  };
  // Above memory.high a process is not killed, but slowed until no speed means anything.
  const std::uint64_t limit = is_v2
                                  ? std::min(count("memory.max", unlimited), count("memory.high", unlimited))
                                  : std::min(count("memory.limit_in_bytes", unlimited),
                                             number_after(statistics, "hierarchical_memory_limit").value_or(unlimited));
  struct stat status {};
  if (limit >= unlimited || stat(folder.c_str(), &status) != 0) return;
  std::uint64_t used = count(is_v2 ? "memory.current" : "memory.usage_in_bytes", 0);
  used -= std::min(used, statistic("active_file") + statistic("inactive_file"));
  // Containers see one cgroup under different paths, but with one inode.
  rooms.push_back({status.st_ino, limit - std::min(limit, used)});
}

}  // namespace

std::vector<MemoryRoom> find_memory_rooms(const std::string& root) {
  std::vector<MemoryRoom> rooms{{0, machine_free_bytes(root)}};
  const std::string mounts = text_of(root + "/proc/self/mountinfo");
  for (const std::string_view mount : split_lines(mounts)) {
    // ID PARENT DEVICE SUBTREE MOUNT_POINT ... - TYPE SOURCE OPTIONS
    const std::vector<std::string_view> words = split_words(mount);
    if (words.size() < 10) continue;
    const std::string_view type = words[words.size() - 3];
    const bool is_v2 = type == "cgroup2";
    if (!is_v2 && !(type == "cgroup" && lists_memory(words.back()))) continue;

    std::string below = own_cgroup(root, is_v2);
    if (words[3] != "/") below = below.starts_with(words[3]) ? below.substr(words[3].size()) : "";
    if (below == "/") below.clear();
    const std::string top = root + std::string(words[4]);
    for (; below.starts_with('/'); below.erase(below.rfind('/'))) add_room(top + below, is_v2, rooms);
    add_room(top, is_v2, rooms);
  }
  return rooms;
}

std::uint64_t numa_free_bytes(int numa_node, const std::string& root) {
  return free_and_cached_bytes(text_of(fmt::format("{}/sys/devices/system/node/node{}/meminfo", root, numa_node)));
}

}  // namespace clusterstress

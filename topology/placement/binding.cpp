#include "topology/placement/binding.hpp"

#include <fmt/core.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <set>
#include <utility>

#include "base/files.hpp"
#include "base/text.hpp"

namespace clusterstress {
namespace {

constexpr pid_t this_thread = 0;

// The kernel's form of a set of CPUs or NUMA nodes.
class KernelMask {
 public:
  explicit KernelMask(const std::vector<int>& members = {}) {
    for (const int member : members) words_.at(member / word_bits) |= 1UL << (member % word_bits);
  }

  unsigned long* words() { return words_.data(); }
  cpu_set_t* as_cpu_set() { return reinterpret_cast<cpu_set_t*>(words_.data()); }

  CpuSet members() const {
    CpuSet set;
    for (int i = 0; i < most_cpus; ++i) set[i] = (words_[i / word_bits] >> (i % word_bits) & 1) != 0;
    return set;
  }

 private:
  static constexpr int word_bits = sizeof(unsigned long) * CHAR_BIT;

  std::array<unsigned long, most_cpus / word_bits> words_{};
};

// None for a thread that has ended.
CpuSet affinity_of(pid_t thread) {
  KernelMask mask;
  sched_getaffinity(thread, sizeof mask, mask.as_cpu_set());
  return mask.members();
}

void set_affinity(pid_t thread, const CpuSet& cpus) {
  KernelMask mask(members_of(cpus));
  sched_setaffinity(thread, sizeof mask, mask.as_cpu_set());
}

std::set<pid_t> own_threads() {
  std::set<pid_t> threads{this_thread};
  for (const std::string& name : list_folder("/proc/self/task"))
    threads.insert(parse_number<pid_t>(name).value_or(this_thread));
  return threads;
}

// 0 if unknown.
pid_t parent_of(pid_t process) {
  // PID (NAME) STATE PARENT ..., where the name may hold anything.
  const std::string status = read_attribute(fmt::format("/proc/{}/stat", process)).value_or("");
  const std::vector<std::string_view> words = split_words(std::string_view(status).substr(status.rfind(')') + 1));
  return words.size() < 2 ? 0 : parse_number<pid_t>(words[1]).value_or(0);
}

// Launchers put ranks in process groups of their own, so this looks past any wrapper script. 0 if unknown.
pid_t find_launcher() {
  pid_t ancestor = getppid();
  while (ancestor > 0 && getpgid(ancestor) == getpgrp()) ancestor = parent_of(ancestor);
  return ancestor;
}

}  // namespace

CpuSet reachable_cpus(bool under_launcher) {
  const CpuSet given = affinity_of(this_thread);
  if (!under_launcher) return given;
  // The kernel cuts a mask down to the cgroup's cpuset, so asking is the surest way to learn that.
  set_affinity(this_thread, given | affinity_of(find_launcher()));
  const CpuSet reachable = affinity_of(this_thread);
  set_affinity(this_thread, given);
  return reachable;
}

void bind_threads(const CpuSet& cpus) {
  // A thread that is not yet bound may start another meanwhile.
  std::set<pid_t> bound;
  for (bool found_new = true; std::exchange(found_new, false);) {
    for (const pid_t thread : own_threads()) {
      if (!bound.insert(thread).second) continue;
      set_affinity(thread, cpus);
      found_new = true;
    }
  }
}

CpuSet bound_cpus() {
  CpuSet cpus;
  for (const pid_t thread : own_threads()) cpus |= affinity_of(thread);
  return cpus;
}

std::vector<int> bind_memory(const std::vector<int>& numa_nodes) {
  KernelMask wanted(numa_nodes);
  KernelMask granted;
  int policy = MPOL_DEFAULT;
  if (syscall(SYS_set_mempolicy, MPOL_BIND, wanted.words(), most_cpus) != 0) return {};
  if (syscall(SYS_get_mempolicy, &policy, granted.words(), most_cpus, nullptr, 0) != 0) return {};
  return members_of(granted.members());
}

std::string boot_id() { return read_attribute("/proc/sys/kernel/random/boot_id").value_or(""); }

}  // namespace clusterstress

#include "topology/inventory/cpu_set.hpp"

#include <fmt/core.h>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace clusterstress {
namespace {

void add_range(std::string_view range, CpuSet& cpus) {
  const auto refusal = [&](std::string_view cause) {
    return SetupError(fmt::format("\"{}\" in the CPU list {}", printable(range.substr(0, 40)), cause));
  };
  const auto number = [&](std::string_view text) {
    const std::optional<unsigned long> value = parse_number<unsigned long>(text);
    if (!value) throw refusal("is not a number or a range, such as 0-3");
    if (*value >= most_cpus) throw refusal(fmt::format("is past the highest CPU number, {}", most_cpus - 1));
    return *value;
  };
  const std::size_t dash = range.find('-');
  const std::size_t colon = dash == range.npos ? range.npos : range.find(':', dash);
  const std::size_t first = number(range.substr(0, dash));
  const std::size_t last = dash == range.npos ? first : number(range.substr(0, colon).substr(dash + 1));
  const std::size_t stride = colon == range.npos ? 1 : number(range.substr(colon + 1));
  if (last < first) throw refusal("runs backwards");
  if (stride == 0) throw refusal("has a stride of 0");
  for (std::size_t cpu = first; cpu <= last; cpu += stride) cpus.set(cpu);
}

}  // namespace

std::vector<int> members_of(const CpuSet& cpus) {
  std::vector<int> members;
  const std::size_t count = cpus.count();
  for (int cpu = 0; members.size() < count; ++cpu) {
    if (cpus[cpu]) members.push_back(cpu);
  }
  return members;
}

CpuSet parse_cpu_list(std::string_view list) {
  if (list.size() > longest_cpu_list_bytes) {
    throw SetupError("the CPU list is longer than " + format_bytes(longest_cpu_list_bytes));
  }
  CpuSet cpus;
  for (const std::string_view range : split(trim(list), ',')) add_range(trim(range), cpus);
  return cpus;
}

std::string format_cpu_list(const CpuSet& cpus) {
  const std::vector<int> members = members_of(cpus);
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < members.size(); first = ++last) {
    while (last + 1 < members.size() && members[last + 1] == members[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(members[first])
                                   : fmt::format("{}-{}", members[first], members[last]));
  }
  return join(ranges, ",");
}

}  // namespace clusterstress

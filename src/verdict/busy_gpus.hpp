#pragma once

#include <set>
#include <string_view>

#include "src/records/evidence.hpp"

namespace clusterstress {

// Where another process was on a GPU before the run, slowness says nothing of the hardware.
inline std::set<std::string_view> hosts_with_busy_gpus(const Evidence& evidence) {
  std::set<std::string_view> hosts;
  for (const Fact& gpu : evidence.facts("gpu")) {
    if (!gpu.fields.text("processes").empty()) hosts.insert(gpu.host);
  }
  return hosts;
}

inline constexpr const char* slow_beside_another_process = "it was slow, but another process was using a GPU there";

}  // namespace clusterstress

#pragma once

#include <array>
#include <string_view>

#include "base/units.hpp"

namespace clusterstress::hpl {

enum class Phase { panel, swap, broadcast, update, substitution, waiting };

inline constexpr std::array<std::string_view, 6> phase_names{"panel",  "swap",         "broadcast",
                                                             "update", "substitution", "waiting"};

// Where one rank's time went. A host does one thing at a time, so its phases add up to the whole. On a GPU the first
// three run beneath the update, and waiting is the time for which they kept the update from running.
struct PhaseTimes {
  Seconds& operator[](Phase phase) { return times[static_cast<std::size_t>(phase)]; }
  Seconds operator[](Phase phase) const { return times[static_cast<std::size_t>(phase)]; }

  std::array<Seconds, phase_names.size()> times{};
  // The trailing GEMMs alone, whose speed depends on no other rank.
  double gemm_operations = 0;
  Seconds gemm_time{};
};

}  // namespace clusterstress::hpl

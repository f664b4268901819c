#pragma once

#include <optional>
#include <string>
#include <vector>

namespace clusterstress {

// A rate, and the class of things that should give the same.
struct Rated {
  std::string peer_class;
  double rate = 0;
};

// For each entry, the median rate of the others in its class; nothing where it has no peer. Leaving the entry itself
// out lets a single peer judge it.
std::vector<std::optional<double>> peer_rates(const std::vector<Rated>& entries);

// A NaN falls short of anything.
inline bool falls_short(double rate, double reference, double margin_percent) {
  return !(rate >= reference * (1 - margin_percent / 100));
}

}  // namespace clusterstress

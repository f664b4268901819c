#include "topology/device/queue.hpp"

#include <algorithm>

namespace clusterstress {

void offer_to_drill(Monitor& monitor, std::string_view site, Queue& queue, Bytes results) {
  if (results.empty()) return;
  const std::optional<Damage> damage = monitor.planted_damage(site);
  if (!damage) return;

  std::uint64_t word = 0;
  const std::size_t size_bytes = std::min(sizeof word, results.size());
  std::byte* const middle = results.data() + results.size() / sizeof word / 2 * sizeof word;
  queue.finish(monitor);
  queue.copy(&word, middle, size_bytes);
  queue.finish(monitor);
  word = (word ^ damage->flip) | damage->set;
  queue.copy(middle, &word, size_bytes);
  queue.finish(monitor);
}

}  // namespace clusterstress

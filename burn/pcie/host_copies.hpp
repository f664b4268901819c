#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "base/mismatch.hpp"
#include "collectives/world/group.hpp"
#include "topology/device/device.hpp"

namespace clusterstress {

// Larger than the caches on either side, and long enough that starting a copy costs under 1%.
inline constexpr std::size_t host_copy_bytes = 256 * MiB;

enum class CopyDirection { to_gpu, to_host, both };

std::string_view name_of(CopyDirection direction);

struct CopyResult {
  double gb_per_s = 0;  // The median copy's. For both directions at once, their sum.
  Mismatch mismatch;
};

// Copies between pinned host memory and a device, and checks every word of every copy.
class HostCopies {
 public:
  // Takes twice `size_bytes` on each side. `host` checks what arrives there.
  HostCopies(Device& device, Device& host, std::size_t size_bytes, std::uint64_t seed, Monitor& monitor);

  // Collective. The members copy at the same moments and check in between, so checking takes nobody's bandwidth.
  CopyResult measure(CopyDirection direction, Seconds duration, const Group& together);

  // Calls `look` once the link has been busy for `warm_up`, while it still is.
  void under_load(Seconds warm_up, const std::function<void()>& look);

 private:
  void prepare(CopyDirection direction);
  Seconds copy(CopyDirection direction);
  Mismatch check(CopyDirection direction, bool on_host);

  Monitor& monitor_;
  std::uint64_t to_gpu_seed_;
  std::uint64_t to_host_seed_;
  Buffer host_source_, host_target_, gpu_source_, gpu_target_;
  std::unique_ptr<Queue> queue_, second_queue_, host_queue_;
};

// How long a copy took, with whatever --inject adds to it.
Seconds with_planted_delay(Monitor& monitor, std::string_view site, Seconds took);

}  // namespace clusterstress

#pragma once

#include <cstdint>
#include <memory>

#include "collectives/links/ucx_port.hpp"
#include "topology/device/device.hpp"

namespace clusterstress {

// The memory that one side of a test sends from and receives into. Message N is a stretch of one pseudo-random
// sequence that starts at a place given by N, so data that is stale, misplaced or never written does not match.
class Payload {
 public:
  static constexpr std::size_t checked_slots = 4;

  // Both sides give the same `seed`, and one of them `leads`.
  Payload(const UcxPort& port, Device& device, Monitor& monitor, std::size_t largest_message_bytes, std::uint64_t seed,
          bool leads);

  ConstBytes message(std::uint64_t number, std::size_t size_bytes) const;
  // The slots from 0 to checked_slots - 1 hold one message each. Messages that will not be checked share the next.
  Bytes slot(std::size_t index, std::size_t size_bytes) const;

  Mismatch check_arrival(std::uint64_t number, ConstBytes arrived);
  // Whether what this side sends is still right. If not, the network is not to blame.
  Mismatch check_source();

 private:
  Monitor& monitor_;
  std::size_t slot_bytes_;
  std::uint64_t outgoing_seed_;
  std::uint64_t incoming_seed_;
  Buffer memory_;
  std::shared_ptr<void> registration_;
  std::unique_ptr<Queue> queue_;
  Bytes source_;
};

}  // namespace clusterstress

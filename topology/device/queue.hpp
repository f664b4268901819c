#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/mismatch.hpp"
#include "base/monitor.hpp"
#include "topology/device/buffer.hpp"

namespace clusterstress {

// A point in a queue's work.
class Mark {
 public:
  virtual ~Mark() = default;
  virtual bool reached() const = 0;
  // By the device's own clock. Both marks must have been reached.
  virtual Seconds since(const Mark& earlier) const = 0;
};

// Work that a device does in order. A GPU's calls return at once; the host's return when the work is done.
// One thread uses a queue at a time. Failures throw DeviceError.
class Queue {
 public:
  virtual ~Queue() = default;

  // Either side may be host memory. A GPU returns at once only if that is staging memory.
  virtual void copy(void* to, const void* from, std::size_t size_bytes) = 0;
  virtual void fill(Bytes memory, std::uint8_t value) = 0;

  // Writes random_word(seed, i) to each 64-bit word i. The memory must be a whole number of aligned words.
  virtual void write_pattern(Bytes memory, std::uint64_t seed) = 0;
  // Waits for the queue, and compares the memory with that pattern. Positions count words.
  virtual Mismatch check_pattern(ConstBytes memory, std::uint64_t seed, Monitor& monitor) = 0;

  virtual std::shared_ptr<Mark> mark() = 0;
  // Holds later work back until a mark of another of this device's queues is reached.
  virtual void follow(const Mark& mark) = 0;
  virtual bool idle() = 0;

  // The cudaStream_t, or null on the host.
  virtual void* stream() const = 0;

  // Waits for all queued work, in the caller's Activity.
  void finish(Monitor& monitor, Patience patience = Patience::doze) {
    wait_until(monitor, patience, [this] { return idle(); });
  }
};

// Lets --inject damage results that are queued or complete, before they are checked. Costs nothing outside a drill.
void offer_to_drill(Monitor& monitor, std::string_view site, Queue& queue, Bytes results);

}  // namespace clusterstress

#pragma once

#include <memory>
#include <string>

#include "topology/device/buffer.hpp"
#include "topology/device/queue.hpp"

namespace clusterstress {

enum class Priority { normal, high };

// Something that computes and has memory: one GPU, or the cores of one rank. Workloads keep their own kernels, and
// choose between them with is_gpu().
class Device {
 public:
  virtual ~Device() = default;

  virtual bool is_gpu() const = 0;
  virtual std::string name() const = 0;

  // What this rank may still allocate, given the ranks that it shares the memory with.
  virtual std::size_t free_bytes() const = 0;
  // Aligned to 256 bytes or more, contents undefined. Throws OutOfMemory.
  virtual Buffer allocate(std::size_t size_bytes) = 0;
  // Host memory that the device copies at full speed: pinned, for a GPU.
  virtual Buffer allocate_staging(std::size_t size_bytes) = 0;

  virtual std::unique_ptr<Queue> make_queue(Priority priority) = 0;
  std::unique_ptr<Queue> make_queue() { return make_queue(Priority::normal); }

  // A thread other than the one that opened the device calls this before using it.
  virtual void attach_thread() const = 0;
};

}  // namespace clusterstress

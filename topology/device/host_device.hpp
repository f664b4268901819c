#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "topology/device/device.hpp"

namespace clusterstress {

// The cores and the share of host memory that placement gave one rank.
class HostDevice final : public Device {
 public:
  // `cores` holds one CPU number for each physical core.
  HostDevice(std::string model, std::vector<int> cores, std::size_t memory_share_bytes);

  const std::vector<int>& cores() const { return cores_; }

  using Device::make_queue;
  bool is_gpu() const override { return false; }
  std::string name() const override { return model_; }
  std::size_t free_bytes() const override;
  Buffer allocate(std::size_t size_bytes) override;
  Buffer allocate_staging(std::size_t size_bytes) override { return allocate(size_bytes); }
  std::unique_ptr<Queue> make_queue(Priority priority) override;
  void attach_thread() const override {}

 private:
  std::string model_;
  std::vector<int> cores_;
  std::size_t memory_share_bytes_;
  std::atomic<std::size_t> allocated_bytes_ = 0;
};

}  // namespace clusterstress

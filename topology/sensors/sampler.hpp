#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/units.hpp"
#include "topology/sensors/nvml.hpp"

namespace clusterstress {

struct Sample {
  GpuSample gpu;
  Reading<double> cpu_temperature_c;
  Reading<std::map<std::string, double>> package_joules;  // Since the sample before.
  Seconds interval{};
};

// Reads the sensors on a thread of its own. No member waits for a sensor, so one that blocks costs only samples.
class Sampler {
 public:
  static constexpr Seconds default_period{0.25};

  // `gpu` may be null. An empty `sysfs_root` leaves the CPUs' sensors to another rank.
  Sampler(std::shared_ptr<const GpuSensors> gpu, const std::string& sysfs_root, Seconds period = default_period);
  ~Sampler();
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  // The samples since the last call.
  std::vector<Sample> take();
  // Nothing if the sensors have not answered for some seconds.
  std::optional<Sample> latest() const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace clusterstress

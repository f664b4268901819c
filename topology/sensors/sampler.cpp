#include "topology/sensors/sampler.hpp"

#include <condition_variable>
#include <mutex>
#include <utility>

#include "topology/sensors/host_sensors.hpp"

namespace clusterstress {
namespace {

constexpr Seconds stale_after{3};
constexpr Seconds patience_at_exit{1};

}  // namespace

// Outlives the Sampler if the thread is stuck in a sensor.
struct Sampler::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Sample> samples;
  std::optional<Sample> latest;
  Stopwatch since_latest;
  bool should_stop = false;
  bool stopped = false;

  void run(const GpuSensors* gpu, const std::string& sysfs_root, Seconds period) {
    std::optional<CpuThermometer> thermometer;
    std::optional<EnergyMeter> meter;
    if (!sysfs_root.empty()) {
      thermometer.emplace(sysfs_root);
      meter.emplace(sysfs_root);
    }
    Stopwatch interval;
    std::unique_lock lock(mutex);
    while (!changed.wait_for(lock, period, [this] { return should_stop; })) {
      lock.unlock();
      Sample sample;
      if (gpu != nullptr) sample.gpu = gpu->sample();
      if (thermometer) sample.cpu_temperature_c = thermometer->hottest_c();
      if (meter) sample.package_joules = meter->take_joules();
      sample.interval = interval.elapsed();
      interval.restart();

      lock.lock();
      samples.push_back(sample);
      latest = std::move(sample);
      since_latest.restart();
    }
    stopped = true;
    changed.notify_all();
  }
};

Sampler::Sampler(std::shared_ptr<const GpuSensors> gpu, const std::string& sysfs_root, Seconds period)
    : shared_(std::make_shared<Shared>()), thread_([shared = shared_, gpu = std::move(gpu), sysfs_root, period] {
        shared->run(gpu.get(), sysfs_root, period);
      }) {}

Sampler::~Sampler() {
  std::unique_lock lock(shared_->mutex);
  shared_->should_stop = true;
  shared_->changed.notify_all();
  const bool stopped = shared_->changed.wait_for(lock, patience_at_exit, [this] { return shared_->stopped; });
  lock.unlock();
  if (stopped) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

std::vector<Sample> Sampler::take() {
  const std::lock_guard lock(shared_->mutex);
  return std::exchange(shared_->samples, {});
}

std::optional<Sample> Sampler::latest() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->since_latest.elapsed() < stale_after ? shared_->latest : std::nullopt;
}

}  // namespace clusterstress

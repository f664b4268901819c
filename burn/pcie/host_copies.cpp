#include "burn/pcie/host_copies.hpp"

#include <array>

#include "base/random.hpp"
#include "base/statistics.hpp"

namespace clusterstress {
namespace {

constexpr std::size_t fewest_copies = 5;
constexpr int copies_in_flight_while_looking = 16;

bool goes_to_gpu(CopyDirection direction) { return direction != CopyDirection::to_host; }
bool goes_to_host(CopyDirection direction) { return direction != CopyDirection::to_gpu; }

}  // namespace

std::string_view name_of(CopyDirection direction) {
  return std::array{"to_gpu", "to_host", "both"}[static_cast<std::size_t>(direction)];
}

Seconds with_planted_delay(Monitor& monitor, std::string_view site, Seconds took) {
  const Stopwatch delay;
  monitor.planted_delay(site, took);
  return took + delay.elapsed();
}

HostCopies::HostCopies(Device& device, Device& host, std::size_t size_bytes, std::uint64_t seed, Monitor& monitor)
    : monitor_(monitor),
      to_gpu_seed_(random_word(seed, 0)),
      to_host_seed_(random_word(seed, 1)),
      host_source_(device.allocate_staging(size_bytes)),
      host_target_(device.allocate_staging(size_bytes)),
      gpu_source_(device.allocate(size_bytes)),
      gpu_target_(device.allocate(size_bytes)),
      queue_(device.make_queue()),
      second_queue_(device.make_queue()),
      host_queue_(host.make_queue()) {
  monitor_.progress();
  host_queue_->write_pattern(host_source_.bytes(), to_gpu_seed_);
}

CopyResult HostCopies::measure(CopyDirection direction, Seconds duration, const Group& together) {
  const Working working(monitor_, "a copy between the host and the GPU");
  const double bytes = static_cast<double>(gpu_source_.size_bytes()) * (direction == CopyDirection::both ? 2 : 1);
  CopyResult result;
  std::vector<double> rates;
  const Stopwatch clock;
  for (;;) {
    prepare(direction);
    if (!together.any(rates.size() < fewest_copies || clock.elapsed() < duration)) break;
    rates.push_back(billions_per_second(bytes, copy(direction)));
    together.barrier();
    // The GPU checks pinned memory far faster than a core. The core checks once, as a witness that shares nothing.
    result.mismatch += check(direction, rates.size() == 1);
    monitor_.progress();
  }
  result.gb_per_s = median(std::move(rates));
  return result;
}

void HostCopies::under_load(Seconds warm_up, const std::function<void()>& look) {
  const Working working(monitor_, "a copy between the host and the GPU");
  for (const Stopwatch clock; clock.elapsed() < warm_up; monitor_.progress()) copy(CopyDirection::both);
  for (int i = 0; i < copies_in_flight_while_looking; ++i) {
    queue_->copy(gpu_target_.data(), host_source_.data(), host_source_.size_bytes());
  }
  look();
  queue_->finish(monitor_);
}

// Each target differs from what should arrive, so that a copy that does nothing is a wrong one.
void HostCopies::prepare(CopyDirection direction) {
  if (goes_to_gpu(direction)) queue_->fill(gpu_target_.bytes(), 0);
  if (goes_to_host(direction)) {
    to_host_seed_ = random_word(to_host_seed_, 0);
    queue_->write_pattern(gpu_source_.bytes(), to_host_seed_);
  }
  queue_->finish(monitor_);
}

Seconds HostCopies::copy(CopyDirection direction) {
  const std::size_t size_bytes = gpu_source_.size_bytes();
  const std::shared_ptr<Mark> start = queue_->mark();
  if (goes_to_gpu(direction)) queue_->copy(gpu_target_.data(), host_source_.data(), size_bytes);
  if (goes_to_host(direction)) {
    Queue& queue = direction == CopyDirection::both ? *second_queue_ : *queue_;
    queue.follow(*start);
    queue.copy(host_target_.data(), gpu_source_.data(), size_bytes);
    queue_->follow(*queue.mark());
  }
  const std::shared_ptr<Mark> end = queue_->mark();
  queue_->finish(monitor_, Patience::spin);
  return with_planted_delay(monitor_, name_of(direction), end->since(*start));
}

Mismatch HostCopies::check(CopyDirection direction, bool on_host) {
  Mismatch mismatch;
  if (goes_to_gpu(direction)) {
    offer_to_drill(monitor_, name_of(direction), *queue_, gpu_target_.bytes());
    mismatch += queue_->check_pattern(gpu_target_.bytes(), to_gpu_seed_, monitor_);
  }
  if (goes_to_host(direction)) {
    offer_to_drill(monitor_, name_of(direction), *host_queue_, host_target_.bytes());
    mismatch += (on_host ? host_queue_ : queue_)->check_pattern(host_target_.bytes(), to_host_seed_, monitor_);
  }
  return mismatch;
}

}  // namespace clusterstress

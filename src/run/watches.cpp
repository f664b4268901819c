#include "src/run/watches.hpp"

#include "src/run/contention_watch.hpp"

namespace clusterstress {

void Watches::open(const RankContext& self, const Options& options) {
  const std::lock_guard lock(mutex_);
  watches_.push_back(make_sensor_watch(self, options));
  watches_.push_back(make_port_watch(self, options));
  watches_.push_back(make_contention_watch(self));
}

void Watches::add(std::unique_ptr<Watch> watch) {
  const std::lock_guard lock(mutex_);
  if (watch) watches_.push_back(std::move(watch));
}

void Watches::close() {
  const std::lock_guard lock(mutex_);
  watches_.clear();
}

void Watches::begin_phase() {
  const std::lock_guard lock(mutex_);
  for (const auto& watch : watches_) watch->begin_phase();
}

void Watches::end_phase() {
  const std::lock_guard lock(mutex_);
  for (const auto& watch : watches_) watch->end_phase(recorder_);
}

void Watches::salvage() {
  if (salvaging_.exchange(true)) return;
  salvager_ = std::jthread([this] {
    const std::lock_guard lock(mutex_);
    for (const auto& watch : watches_) watch->record_errors(recorder_);
    salvaging_ = false;
  });
}

bool Watches::await_salvage(Seconds patience) const {
  for (const Stopwatch waited; salvaging_ && waited.elapsed() < patience;) std::this_thread::sleep_for(Seconds(0.002));
  return !salvaging_;
}

}  // namespace clusterstress

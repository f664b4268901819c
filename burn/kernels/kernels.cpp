#include "burn/kernels/kernels.hpp"

#include <algorithm>

#include "base/build.hpp"
#include "burn/kernels/exercise.hpp"

namespace clusterstress {
namespace {

constexpr int fewest_runs = 3;

Exercise set_up(Device& device, Queue& queue, Monitor& monitor, Kernel kernel, const KernelPlan& plan) {
  if constexpr (built_with_cuda) {
    if (device.is_gpu()) return make_gpu_exercise({device, queue, monitor}, kernel, plan);
  }
  return make_host_exercise({device, queue, monitor}, kernel, plan);
}

}  // namespace

KernelResult measure_kernel(Device& device, Monitor& monitor, const KernelInfo& kernel, const KernelPlan& plan) {
  const Stopwatch clock;
  const std::unique_ptr<Queue> queue = device.make_queue();
  const Exercise exercise = set_up(device, *queue, monitor, kernel.kernel, plan);
  const double work = kernel.work_per_element * static_cast<double>(plan.elements);

  KernelResult result;
  for (; result.runs < fewest_runs || clock.elapsed() < plan.time; ++result.runs) {
    monitor.progress();
    queue->fill(exercise.output.bytes(), 0x5A);  // So that a result that was not written is a wrong one.
    const auto start = queue->mark();
    exercise.run();
    const auto end = queue->mark();
    queue->finish(monitor);
    const Stopwatch delay;
    monitor.planted_delay(kernel.name, end->since(*start));
    result.rate = std::max(result.rate, billions_per_second(work, end->since(*start) + delay.elapsed()));

    offer_to_drill(monitor, kernel.name, *queue, exercise.output.bytes());
    const Mismatch mismatch = exercise.verify();
    result.wrong_runs += mismatch ? 1 : 0;
    result.mismatch += mismatch;
  }
  return result;
}

}  // namespace clusterstress

#include "burn/hpl/solver.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"
#include "burn/hpl/factorisation.hpp"
#include "burn/hpl/panel.hpp"
#include "burn/hpl/solution.hpp"
#include "burn/hpl/speeds.hpp"

namespace clusterstress::hpl {

std::size_t usable_bytes(const Device& device) {
  const std::size_t free = device.free_bytes();
  // A host also needs room for MPI, BLAS and the page cache; a GPU only for the kernels that cuBLAS loads late.
  return free - (device.is_gpu() ? std::min(free / 4, GiB) : free / 8);
}

Solver::Solver(const Group& group, Device& device, Shape shape, bool shared_gpus, Seconds measuring_time)
    : device_(device),
      main_(device, Priority::normal, group.monitor()),
      side_(main_.urgent_lane(device, group.monitor())),
      grid_(group, shape, device, shared_gpus, nccl_multiprocessors) {
  if (device.is_gpu() && environment_variable("CUBLAS_EMULATE_DOUBLE_PRECISION") == "1") {
    throw SetupError("HPL needs native FP64: unset CUBLAS_EMULATE_DOUBLE_PRECISION");
  }
  const std::size_t affordable = std::clamp(usable_bytes(device), MiB, measuring_bytes(device));
  memory_ = device.allocate(static_cast<std::size_t>(group.min(static_cast<double>(affordable))));
  speeds_ = measure_links(grid_, *side_.queue, memory_.bytes());
  speeds_.on_gpus = device.is_gpu();
  speeds_.pivot = measure_pivot(grid_, side_, memory_.bytes());
  speeds_.entry_copy = Seconds(group.max(measure_entry_copy(main_, memory_.bytes(), group.monitor()).count()));
  own_gemm_gflops_ = measure_gemm_gflops(main_, memory_.bytes(), measuring_time, group.monitor());
  speeds_.gemm_gflops = group.min(own_gemm_gflops_);
  memory_ = {};
}

Choice Solver::choose(double memory_share, std::optional<Seconds> time, std::optional<Index> nb) const {
  const Group& all = grid_.all;
  const double bytes = all.min(memory_share * static_cast<double>(usable_bytes(device_)));
  if (time) time = Seconds(all.min(time->count()));
  const Choice choice =
      choose_problem({grid_.shape, device_.is_gpu(), static_cast<std::size_t>(bytes)}, speeds_, time, nb);
  if (choice.problem.n == 0) throw OutOfMemory("a rank has only " + format_bytes(bytes) + " for HPL");
  return choice;
}

Result Solver::solve(Problem problem, const Hooks& hooks) {
  // CUDA loads each kernel at its first use, which should not count against the score.
  const Index warm_order =
      std::min(problem.n / std::max(grid_.shape.rows, grid_.shape.columns), 4 * problem.nb) / 4 * 3;
  if (device_.is_gpu() && warm_order > warm_order_) {
    Monitor unplanted;
    const Working working(grid_.all.monitor(), "HPL's warm-up");
    attempt(Grid(Group::alone(unplanted), {}, device_, false), {warm_order, problem.nb}, {.subtract = hooks.subtract});
    warm_order_ = warm_order;
  }
  return attempt(grid_, problem, hooks);
}

Result Solver::attempt(const Grid& grid, Problem problem, const Hooks& hooks) {
  const Group& all = grid.all;
  const Working working(all.monitor(), "HPL");
  const bool on_gpu = device_.is_gpu();
  const Layout layout(problem, grid.shape, all.rank());
  memory_ = device_.allocate(Workspace(layout, on_gpu, nullptr).size_bytes);
  staging_ = device_.allocate_staging(Panel::staging_bytes(layout.nb));
  Attempt attempt{grid,
                  layout,
                  Workspace(layout, on_gpu, memory_.data()),
                  main_,
                  side_,
                  staging_.bytes(),
                  on_gpu,
                  own_gemm_gflops_,
                  hooks.site,
                  hooks.subtract};
  main_.kernels->generate(attempt.workspace.matrix, layout);
  main_.queue->finish(all.monitor());

  all.barrier();
  const Stopwatch clock;
  factorise(attempt, hooks.on_step);
  substitute(attempt);
  Result result{problem, grid.shape, Seconds(all.max(clock.elapsed().count()))};

  result.phases = account_for(result.time, attempt.timeline.totals(), on_gpu);
  result.norms = measure_norms(attempt);
  result.gemm_gflops = all.sum(own_gemm_gflops_);
  result.busy_share = all.sum(result.phases[Phase::update] / result.time) / all.size();
  memory_ = {};
  staging_ = {};
  return result;
}

}  // namespace clusterstress::hpl

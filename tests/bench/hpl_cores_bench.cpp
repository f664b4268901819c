// HPL on one rank with every allowed CPU, beside the BLAS library's own threaded DGEMM.
//
//   hpl_cores_bench N[:NB]...
#include <cblas.h>
#include <dlfcn.h>
#include <sched.h>

#include "hpl_bench.hpp"
#include "topology/device/blas_threads.hpp"
#include "topology/device/host_device.hpp"

namespace clusterstress::hpl {
namespace {

std::vector<int> allowed_cpus() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

// The best of square products over two seconds.
double library_gflops(HostDevice& host, Monitor& monitor) {
  const int order = host.cores().size() < 8 ? 2000 : 6000;
  const Buffer memory = host.allocate(3 * sizeof(double) * order * order);
  const Matrix all{memory.data<double>(), Index{3} * order, order, order};
  Lane(host, Priority::normal, monitor).kernels->generate(all, Layout({order - 1, 1}, {}, 0));
  set_blas_threads(static_cast<int>(host.cores().size()));
  double best = 0;
  for (const Stopwatch trying; trying.elapsed() < Seconds(2);) {
    const Stopwatch clock;
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, order, order, order, -1, all.at(0, 0), order,
                all.at(order, 0), order, 1, all.at(Index{2} * order, 0), order);
    best = std::max(best, billions_per_second(2.0 * order * order * order, clock.elapsed()));
  }
  std::this_thread::sleep_for(Seconds(0.15));  // Until the library's threads stop spinning.
  return best;
}

// Virtual cores change their speed from minute to minute, so DGEMM's rate is the highest that anything reached around
// the solve or in it.
bool compare(HostDevice& host, const std::string& size, Monitor& monitor) {
  const double before = library_gflops(host, monitor);
  std::optional<Solver> solver(std::in_place, Group::alone(monitor), host, Shape{}, false, Seconds(1));
  Result result = solver->solve(parse_problem(size, *solver));
  const Speeds speeds = solver->speeds();
  solver.reset();
  const double after = library_gflops(host, monitor);
  fmt::print("{} CPUs: DGEMM {:.0f} and {:.0f} GFLOP/s on the library's threads, {:.0f} on ours\n", host.cores().size(),
             before, after, speeds.gemm_gflops);
  const double in_solve = billions_per_second(result.phases.gemm_operations, result.phases.gemm_time);
  result.gemm_gflops = std::max({result.gemm_gflops, before, after, in_solve});
  print_result(result, speeds);
  return result.is_right();
}

int run(const std::vector<std::string>& cases) {
  Monitor monitor;
  HostDevice host("", allowed_cpus(), 64 * GiB);
  if (void* const name = dlsym(RTLD_DEFAULT, "openblas_get_corename")) {
    fmt::print("OpenBLAS's kernels: {}\n", reinterpret_cast<const char* (*)()>(name)());
  }
  bool all_right = true;
  for (const std::string& size : cases) all_right = compare(host, size, monitor) && all_right;
  return all_right ? 0 : 1;
}

}  // namespace
}  // namespace clusterstress::hpl

int main(int argc, char** argv) { return clusterstress::hpl::run_bench(clusterstress::hpl::run, argc, argv); }

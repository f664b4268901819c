// HPL on one GPU beside cusolverDnXgetrf on the same matrix.
//
//   hpl_gpu_bench [--alone] N[:NB]...      N = 0 fills the memory; --alone leaves cuSOLVER out
#include <cusolverDn.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <vector>

#include "base/text.hpp"
#include "burn/hpl/solver.hpp"
#include "topology/device/cuda.hpp"
#include "topology/device/gpu_device.hpp"

namespace clusterstress::hpl {
namespace {

void check(cusolverStatus_t status) {
  if (status != CUSOLVER_STATUS_SUCCESS) throw DeviceError(fmt::format("cuSOLVER status {}", static_cast<int>(status)));
}

// Of the factorisation alone, where HPL's time includes the substitution.
Seconds time_cusolver(Device& gpu, Index n, Monitor& monitor) {
  Lane lane(gpu, Priority::normal, monitor);
  const Buffer matrix = gpu.allocate(sizeof(double) * n * n);
  const Buffer pivots = gpu.allocate(sizeof(Index) * (n + 1));
  lane.kernels->generate({matrix.data<double>(), n, n, n}, Layout({n, n}, {}, 0));

  cusolverDnHandle_t handle = nullptr;
  cusolverDnParams_t parameters = nullptr;
  check(cusolverDnCreate(&handle));
  check(cusolverDnCreateParams(&parameters));
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  check(cusolverDnXgetrf_bufferSize(handle, parameters, n, n, CUDA_R_64F, matrix.data(), n, CUDA_R_64F, &device_bytes,
                                    &host_bytes));
  const Buffer device_work = gpu.allocate(device_bytes);
  std::vector<char> host_work(host_bytes);
  check_cuda(cudaDeviceSynchronize(), "cudaDeviceSynchronize");

  const Stopwatch clock;
  check(cusolverDnXgetrf(handle, parameters, n, n, CUDA_R_64F, matrix.data(), n, pivots.data<Index>(), CUDA_R_64F,
                         device_work.data(), device_bytes, host_work.data(), host_bytes,
                         reinterpret_cast<int*>(pivots.data<Index>() + n)));
  check_cuda(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  const Seconds time = clock.elapsed();
  check(cusolverDnDestroyParams(parameters));
  check(cusolverDnDestroy(handle));
  return time;
}

void print(const Result& result) {
  fmt::print("N {} NB {}: {:.3f} s, {:.0f} GFLOP/s, {:.1f}% of DGEMM, residual {:.4f}\n ", result.problem.n,
             result.problem.nb, result.time.count(), result.gflops(), 100 * result.gflops() / result.gemm_gflops,
             result.residual());
  for (std::size_t phase = 0; phase < phase_names.size(); ++phase) {
    fmt::print(" {} {:.3f} s,", phase_names[phase], result.phases.times[phase].count());
  }
  fmt::print(" trailing GEMMs {:.3f} s at {:.0f} GFLOP/s\n", result.phases.gemm_time.count(),
             billions_per_second(result.phases.gemm_operations, result.phases.gemm_time));
}

int run(std::vector<std::string> cases) {
  const bool compares = std::erase(cases, "--alone") == 0;
  const auto gpus = visible_gpus();
  if (!gpus.known() || gpus->empty() || cases.empty()) throw SetupError("needs a GPU, and: [--alone] N[:NB]...");
  Monitor monitor;
  const std::unique_ptr<Device> gpu = open_gpu(gpus->front());
  Solver solver(Group::alone(monitor), *gpu, {}, false, Seconds(compares ? 3 : 0.2));
  fmt::print("{}: DGEMM {:.0f} GFLOP/s\n", gpu->name(), solver.speeds().gemm_gflops);
  if (compares) time_cusolver(*gpu, 8192, monitor);

  bool all_right = true;
  for (const std::string& text : cases) {
    const std::vector<std::string_view> sizes = split(text, ':');
    Problem problem{parse_number<Index>(sizes.at(0)).value()};
    problem = problem.n == 0 ? solver.choose(1, {}).problem : Problem{problem.n, choose_nb(problem.n, {{}, true})};
    if (sizes.size() > 1) problem.nb = parse_number<Index>(sizes[1]).value();
    const Result result = solver.solve(problem);
    print(result);
    all_right = all_right && result.is_right();
    if (compares) {
      const Seconds peer = time_cusolver(*gpu, problem.n, monitor);
      fmt::print("  cusolverDnXgetrf {:.0f} GFLOP/s: ratio {:.3f}\n", billions_per_second(problem.operations(), peer),
                 peer / result.time);
    }
    std::fflush(stdout);
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("peak host memory {}\n", format_bytes(static_cast<double>(usage.ru_maxrss * KiB)));
  return all_right ? 0 : 1;
}

}  // namespace
}  // namespace clusterstress::hpl

int main(int argc, char** argv) {
  try {
    return clusterstress::hpl::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "hpl_gpu_bench: {}\n", error.what());
    return 2;
  }
}

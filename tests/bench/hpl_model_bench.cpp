// HPL's cost model, which is the one that the program uses.
//
//   hpl_model_bench                          What it chooses and predicts for typical clusters. Nothing is measured.
//   mpirun -np 4 hpl_model_bench N[:NB] MICROSECONDS:MB_PER_S...
//                                            Beside real solves, one core to a rank, on every grid and these networks.
#include <sched.h>

#include "base/statistics.hpp"
#include "collectives/world/world.hpp"
#include "hpl_bench.hpp"
#include "slow_network.hpp"
#include "topology/device/host_device.hpp"

namespace clusterstress::hpl {
namespace {

void predict(Shape shape, int hosts, const char* remark) {
  const Speeds speeds = typical_speeds(shape, hosts, true);
  const Problem problem = choose_problem({shape, true, 77 * GiB}, speeds, {}, {}).problem;
  const Seconds time = model_time(problem, shape, speeds);
  fmt::print("{} GPUs, {}x{} ({}), N {} NB {}, {:.1f} us a pivot: {:.0f} s, {:.1f}% of DGEMM\n", shape.ranks(),
             shape.rows, shape.columns, remark, problem.n, problem.nb, 1e6 * speeds.pivot.count(), time.count(),
             100 * billions_per_second(problem.operations(), time) / (shape.ranks() * speeds.gemm_gflops));
}

void predict_for_clusters() {
  for (const int gpus : {1, 4, 8, 32, 256, 2048}) {
    const int hosts = divide_rounding_up(gpus, 8);
    const Shape chosen = fastest_shape(gpus, hosts, true);
    predict(chosen, hosts, "chosen");
    if (choose_shape(gpus).rows != chosen.rows) predict(choose_shape(gpus), hosts, "squarest");
    if (hosts == 1 && chosen.rows > 1) predict({1, gpus}, hosts, "one row");
  }
}

struct Network {
  Seconds latency;
  double megabytes_per_second;
};

bool compare(const Group& all, HostDevice& core, Shape shape, Network network, const std::string& size) {
  slow_the_network(network.latency, Seconds(1e-6 / network.megabytes_per_second));
  // Virtual cores change their speed between the measuring and the solve, so one run says little.
  std::vector<double> ratios;
  bool all_right = true;
  for (int repeat = 0; repeat < 5; ++repeat) {
    Solver solver(all, core, shape, false);
    const Result result = solver.solve(parse_problem(size, solver));
    ratios.push_back(model_time(result.problem, shape, solver.speeds()) / result.time);
    all_right = all_right && result.is_right();
  }
  if (all.leads()) {
    fmt::print("{}x{}, {:.0f} us added, {:.0f} MB/s: model / measured = {:.2f} ({:.2f} to {:.2f})\n", shape.rows,
               shape.columns, 1e6 * network.latency.count(), network.megabytes_per_second, median(ratios),
               std::ranges::min(ratios), std::ranges::max(ratios));
  }
  return all_right;
}

int run(const std::vector<std::string>& cases) {
  if (cases.empty()) {
    predict_for_clusters();
    return 0;
  }
  Monitor monitor;
  const World world(monitor);
  const Group all = world.everyone();
  HostDevice core("", {sched_getcpu()}, 8 * GiB);
  bool all_right = true;
  for (const std::string& text : std::span(cases).subspan(1)) {
    const std::vector<std::string_view> figures = split(text, ':');
    const Network network{Seconds(1e-6 * parse_number<double>(figures.at(0)).value()),
                          parse_number<double>(figures.at(1)).value()};
    for (int rows = 1; rows <= all.size(); ++rows) {
      if (all.size() % rows == 0)
        all_right = compare(all, core, {rows, all.size() / rows}, network, cases[0]) && all_right;
    }
  }
  return all_right ? 0 : 1;
}

}  // namespace
}  // namespace clusterstress::hpl

int main(int argc, char** argv) { return clusterstress::hpl::run_bench(clusterstress::hpl::run, argc, argv); }

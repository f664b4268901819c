#include "burn/hpl/cost_model.hpp"

#include <bit>
#include <cmath>

#include "burn/hpl/election.hpp"

namespace clusterstress::hpl {
namespace {

// What is not measured before a solve was fitted to solves on one rank.
struct Traits {
  double measured_depth;     // Of the GEMM whose rate is known.
  double half_rate_depth;    // A GEMM this shallow spends half its time on reading and writing its result.
  double narrow_gemm_share;  // Of the rate, in the panel and the triangular solve.
  double inverted_block;
  double panel_copies;  // What a panel's entry costs beside its arithmetic.
  Seconds planning;     // For each column, on the host.
  Seconds launch;       // Of one of the panel's small kernels, on an idle device.
};
constexpr Traits gpu_traits{2048, 88, 0.75, 256, 4, Seconds(0.2e-6), Seconds(10e-6)};
constexpr Traits host_traits{256, 12, 0.6, 32, 8, Seconds(0.2e-6), Seconds(1e-6)};

constexpr double multiprocessors = 132;
// A launch beside the update waits for one of its blocks to end, which takes longer the deeper the GEMM is.
constexpr Seconds launch_wait_per_depth{60e-6 / 1024};
// A leaf's blocks mostly wait, and the power that they do not draw speeds up the rest of the GPU.
constexpr double cost_of_leaf_block = 0.5;
constexpr double launches_per_leaf = 4;
constexpr double launches_per_step = 12;

// The leaf kernels of a GPU, by the tallest leaf that each takes.
struct LeafKind {
  double most_rows;
  double width;
  double block_rows;
  Seconds extra_per_column;  // Beyond Speeds::pivot.
};
constexpr LeafKind leaf_kinds[] = {{8192, 128, 256, Seconds(0.1e-6)},    {32'768, 128, 512, Seconds(1e-6)},
                                   {101'376, 64, 1024, Seconds(2e-6)},   {202'752, 32, 2048, Seconds(3.5e-6)},
                                   {405'504, 16, 4096, Seconds(5.5e-6)}, {INFINITY, 8, 1024, Seconds(80e-6)}};
constexpr LeafKind host_leaf{INFINITY, 8, INFINITY, {}};

// The costs of one step on the rank that has most left.
class Step {
 public:
  Step(double nb, double blocks_left, Shape shape, const Speeds& speeds)
      : speeds_(speeds),
        traits_(speeds.on_gpus ? gpu_traits : host_traits),
        p_(shape.rows),
        q_(shape.columns),
        nb_(nb),
        rows_(std::ceil(blocks_left / p_) * nb),
        columns_(std::ceil(blocks_left / q_) * nb),
        panel_rows_(std::ceil((blocks_left + 1) / p_) * nb),
        leaf_(speeds.on_gpus
                  ? *std::ranges::find_if(leaf_kinds, [&](auto& kind) { return panel_rows_ <= kind.most_rows; })
                  : host_leaf) {}

  // Each panel needs the one before, so a step lasts as long as that chain or as a rank's own work, whichever is
  // longer. Looking further ahead would shorten neither.
  Seconds overlapped() const { return speeds_.on_gpus ? on_gpus() : on_hosts(); }
  Seconds in_sequence() const { return update(columns_) + swap(columns_) + panel() + broadcast(); }

 private:
  // One queue carries the swaps, the panel and its broadcast. What runs on it takes multiprocessors from the update.
  Seconds on_gpus() const {
    const Seconds traffic = swap(columns_) + broadcast();
    const Seconds unhindered = traffic + update(std::min(nb_, columns_)) + panel();
    const Seconds waits = launches() * launch_wait();
    // A launch waits only for as long as the update runs.
    const Seconds chain = unhindered + waits * std::min(update(columns_) / (unhindered + waits), 1.0);
    const double leaf_share =
        cost_of_leaf_block * std::min(std::ceil(panel_rows_ / leaf_.block_rows) / multiprocessors, 1.0);
    const Seconds taken = (panel_arithmetic() + leaf_share * (pivots() + leaves() * launch_wait())) / q_ +
                          traffic * nccl_multiprocessors / multiprocessors;
    return std::max(chain, update(columns_) + taken);
  }

  // A host does one thing at a time, but its transfers go on meanwhile. The rows of each section travel during the
  // update of the one before.
  Seconds on_hosts() const {
    const double next_panel = std::min(nb_, columns_);
    const Seconds chain = swap(next_panel) + update(next_panel) + panel() + broadcast() + 2 * poll_delay();
    const Seconds as_owner = swap(next_panel) + update(next_panel) + panel() + swap_and_update(columns_ - next_panel);
    return std::max(chain, (as_owner + (q_ - 1) * swap_and_update(columns_)) / q_ + poll_delay()) + mpi_copies();
  }

  // MPI moves each entry with the rank's own core.
  Seconds mpi_copies() const {
    const double of_panel = q_ > 1 ? panel_rows_ : 0;
    const double of_swaps = 2 * columns_ * (1 - 1 / p_);
    return nb_ * (of_panel + of_swaps) * speeds_.entry_copy;
  }

  // A transfer begins, and is seen to end, only between two pieces of the update.
  Seconds poll_delay() const { return p_ * q_ > 1 ? std::min(update(columns_) / 8, Seconds(0.005)) : Seconds(0); }

  Seconds swap_and_update(double columns) const {
    Seconds time{};
    double earlier = 0;
    for (const double share : {1.0 / 8, 5.0 / 24, 1.0 / 3, 1.0 / 3}) {
      time += std::max(swap(share * columns), update(earlier));
      earlier = share * columns;
    }
    return time + update(earlier);
  }

  Seconds arithmetic(double operations) const { return Seconds(operations / (speeds_.gemm_gflops * 1e9)); }

  // Every rank of a grid column sorts and solves all the pivot rows.
  Seconds update(double columns) const {
    const double slowness =
        (1 + traits_.half_rate_depth / nb_) / (1 + traits_.half_rate_depth / traits_.measured_depth);
    const double solve = (nb_ + std::min(nb_, traits_.inverted_block)) / traits_.narrow_gemm_share;
    return nb_ * columns * (arithmetic(2 * rows_ * slowness + solve) + (p_ > 1 ? 3 : 2) * speeds_.entry_copy);
  }

  // The owner of the top sends its pivot rows to all the others, and the displaced rows too.
  Seconds swap(double columns) const {
    if (p_ == 1 || columns == 0) return {};
    return speeds_.column_latency + 2 * sizeof(double) * nb_ * columns * (1 - 1 / p_) * speeds_.column_time_per_byte;
  }

  Seconds broadcast() const {
    const double entries = nb_ * (panel_rows_ + nb_ + traits_.inverted_block);
    return 2 * speeds_.row_latency + sizeof(double) * entries * speeds_.row_time_per_byte;
  }

  Seconds panel() const {
    const Seconds pivot_rows =
        leaves() * speeds_.column_latency + 2 * sizeof(double) * nb_ * nb_ * speeds_.column_time_per_byte;
    return panel_arithmetic() + pivots() + pivot_rows + swap(nb_) + nb_ * traits_.planning +
           launches() * traits_.launch;
  }

  Seconds panel_arithmetic() const {
    return panel_rows_ * nb_ *
           (arithmetic(nb_ / traits_.narrow_gemm_share) + traits_.panel_copies * speeds_.entry_copy);
  }

  Seconds pivots() const { return nb_ * (speeds_.pivot + leaf_.extra_per_column); }
  double leaves() const { return std::ceil(nb_ / leaf_.width); }
  double launches() const { return launches_per_step + leaves() * (launches_per_leaf + (p_ > 1 ? 1 : 0)); }
  Seconds launch_wait() const { return speeds_.on_gpus ? nb_ * launch_wait_per_depth : Seconds(0); }

  const Speeds& speeds_;
  const Traits& traits_;
  double p_;
  double q_;
  double nb_;
  double rows_;  // Of the trailing matrix.
  double columns_;
  double panel_rows_;
  const LeafKind& leaf_;
};

// A long solve is sampled, so that choosing a problem takes no longer on a large cluster.
Seconds sum_over_steps(Problem problem, Shape shape, const Speeds& speeds, Seconds (Step::*cost)() const) {
  constexpr Index most_samples = 101;
  const Index steps = divide_rounding_up(problem.n, problem.nb);
  const Index samples = std::min(steps, most_samples);
  const double nb = static_cast<double>(problem.n) / static_cast<double>(steps);
  const double weight = static_cast<double>(steps) / static_cast<double>(samples);
  Seconds time{};
  for (Index sample = 0; sample < samples; ++sample) {
    time += weight * (Step(nb, std::floor((static_cast<double>(sample) + 0.5) * weight), shape, speeds).*cost)();
  }
  // The substitution reads U, one grid row at a time, and has two messages for each block.
  const double entries = static_cast<double>(problem.n * problem.n) / 2 / shape.columns;
  return time + entries * speeds.entry_copy / 2 + steps * (speeds.row_latency + speeds.column_latency);
}

}  // namespace

Speeds typical_speeds(Shape shape, int hosts, bool on_gpus) {
  struct Link {
    Seconds hop;  // Of a small message over MPI.
    Seconds collective_hop;
    double bytes_per_second;
  };
  const Link inside = on_gpus ? Link{Seconds(2e-6), Seconds(10e-6), 120e9} : Link{Seconds(2e-6), Seconds(2e-6), 10e9};
  const Link between = on_gpus ? Link{Seconds(4e-6), Seconds(25e-6), 40e9} : Link{Seconds(4e-6), Seconds(4e-6), 3e9};
  const Link& row = hosts > 1 ? between : inside;
  const Link& column = shape.rows > shape.ranks() / hosts ? between : inside;
  const auto rounds = static_cast<int>(std::bit_width(static_cast<unsigned>(shape.rows - 1)));
  const auto time_per_byte = [](const Link& link, int ranks) {
    return Seconds(ranks > 1 ? 1 / link.bytes_per_second : 0);
  };
  const ElectionPlan election(shape.rows);
  const Seconds further_message(0.5e-6);
  const Seconds search(!on_gpus ? 1e-6 : shape.rows > 1 ? 5.4e-6 : 2.2e-6);
  return {.gemm_gflops = on_gpus ? 53'600.0 : 300.0,
          .row_latency = (shape.columns - 1) * row.collective_hop,  // A broadcast goes round a ring.
          .column_latency = 2 * rounds * column.collective_hop,
          .row_time_per_byte = time_per_byte(row, shape.columns),
          .column_time_per_byte = time_per_byte(column, shape.rows),
          .pivot = search + election.rounds * (column.hop + (election.fan - 2) * further_message),
          .entry_copy = Seconds(2 * sizeof(double) / (on_gpus ? 2.5e12 : 40e9)),
          .on_gpus = on_gpus};
}

Seconds model_time(Problem problem, Shape shape, const Speeds& speeds) {
  return sum_over_steps(problem, shape, speeds, &Step::overlapped);
}

Seconds predict_time(Problem problem, Shape shape, const Speeds& speeds) {
  constexpr double margin = 1.08;               // A device slows down as it warms up.
  constexpr double operations_per_entry = 400;  // What generating twice and checking cost.
  const double entries = static_cast<double>(problem.n * problem.n) / shape.ranks();
  return margin * sum_over_steps(problem, shape, speeds, &Step::in_sequence) +
         Seconds(operations_per_entry * entries / (speeds.gemm_gflops * 1e9));
}

}  // namespace clusterstress::hpl

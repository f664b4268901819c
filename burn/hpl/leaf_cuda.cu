#include <cooperative_groups.h>

#include <bit>

#include "burn/hpl/leaf_cuda.hpp"

namespace clusterstress::hpl {
namespace {

constexpr int warp_threads = 32;
constexpr int block_threads = 512;
constexpr int block_warps = block_threads / warp_threads;
constexpr int most_rows_per_thread = 8;

__device__ Bid better(Bid left, Bid right) { return right.beats(left) ? right : left; }

// Written by another block during this launch, so it must not come from this multiprocessor's cache.
__device__ Bid load_fresh(const Bid& bid) { return {__ldcg(&bid.strength), __ldcg(&bid.row)}; }

template <int lanes>
__device__ Bid best_of_lanes(Bid bid) {
#pragma unroll
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    bid = better(bid, {__shfl_xor_sync(~0U, bid.strength, distance), __shfl_xor_sync(~0U, bid.row, distance)});
  }
  return bid;
}

// Every thread gets the answer. The block must synchronise between two calls.
__device__ Bid best_of_block(Bid bid) {
  __shared__ Bid of_warp[block_warps];
  bid = best_of_lanes<warp_threads>(bid);
  if (threadIdx.x % warp_threads == 0) of_warp[threadIdx.x / warp_threads] = bid;
  __syncthreads();
  return best_of_lanes<block_warps>(of_warp[threadIdx.x % block_warps]);
}

__device__ Bid best_of_grid(const Candidate* of_block) {
  return best_of_block(threadIdx.x < gridDim.x ? load_fresh(of_block[threadIdx.x].bid) : Bid{});
}

// A row of a leaf in registers. Each elimination shifts it left, so that the column at hand is always number 0:
// registers cannot be indexed at run time.
template <int width>
struct HeldRow {
  double values[width];
  int index;
  bool live;

  __device__ void load(const Leaf& leaf, int row) {
    index = row;
    live = row < leaf.entries.rows && leaf.taken[row] == 0;
#pragma unroll
    for (int k = 0; k < width; ++k) values[k] = live && k < leaf.entries.columns ? *entry(leaf, k) : 0;
  }

  __device__ void publish(Candidate& candidate) const {
#pragma unroll
    for (int k = 0; k < width; ++k) candidate.values[k] = values[k];
  }

  __device__ void eliminate(const Leaf& leaf, int column, const double* pivot_row, double reciprocal) {
    const double multiplier = values[0] * reciprocal;
    *entry(leaf, column) = multiplier;
#pragma unroll
    for (int k = 1; k < width; ++k) values[k - 1] = values[k] - multiplier * pivot_row[k];
  }

  __device__ double* entry(const Leaf& leaf, int column) const {
    return leaf.entries.data + column * leaf.entries.stride + index;
  }
};

// The whole leaf in one launch: it is read once and written once, and the blocks meet once for each column.
template <int rows_per_thread>
__global__ void __launch_bounds__(block_threads, 1) factor_in_registers(Leaf leaf, Candidate* board) {
  constexpr int width = widest_leaf / rows_per_thread;
  constexpr int block_rows = block_threads * rows_per_thread;
  __shared__ double pivot_row[width];
  HeldRow<width> rows[rows_per_thread];
#pragma unroll
  for (int i = 0; i < rows_per_thread; ++i)
    rows[i].load(leaf, blockIdx.x * block_rows + i * block_threads + threadIdx.x);

  for (int column = 0; column < leaf.entries.columns; ++column) {
    Bid bid{};
#pragma unroll
    for (const auto& row : rows) bid = better(bid, row.live ? bid_for(row.values[0], row.index) : Bid{});
    bid = best_of_block(bid);

    // Columns take turns with two boards, since a slow block may still be reading the last one.
    Candidate* const of_block = board + column % 2 * gridDim.x;
    if (threadIdx.x == 0) of_block[blockIdx.x].bid = bid;
#pragma unroll
    for (const auto& row : rows) {
      if (row.index == bid.row) row.publish(of_block[blockIdx.x]);
    }
    cooperative_groups::this_grid().sync();

    const int pivot = best_of_grid(of_block).row;
    const int winner = pivot / block_rows;
    if (threadIdx.x < width) {
      const double value = __ldcg(&of_block[winner].values[threadIdx.x]);
      pivot_row[threadIdx.x] = threadIdx.x == 0 ? 1 / value : value;
      if (winner == blockIdx.x && column + threadIdx.x < leaf.entries.columns) {
        *leaf.entries.at(pivot, column + threadIdx.x) = value;
      }
    }
    __syncthreads();

#pragma unroll
    for (auto& row : rows) {
      if (row.index == pivot) {
        row.live = false;
        leaf.taken[pivot] = 1;
        leaf.pivots[column] = static_cast<int>(leaf.first_row) + pivot;
      }
      if (row.live) row.eliminate(leaf, column, pivot_row, pivot_row[0]);
    }
  }
}

__device__ void eliminate_in_memory(const Leaf& leaf, Index row, int column, const double* pivot_row) {
  const double multiplier = *leaf.entries.at(row, column) / pivot_row[column];
  *leaf.entries.at(row, column) = multiplier;
  for (int later = column + 1; later < leaf.entries.columns; ++later) {
    *leaf.entries.at(row, later) -= multiplier * pivot_row[later];
  }
}

// True in the block that calls it last, which then sees what all have written.
__device__ bool is_last_block(unsigned* finished_blocks) {
  __shared__ bool last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) last = atomicInc(finished_blocks, gridDim.x - 1) == gridDim.x - 1;
  __syncthreads();
  return last;
}

// One column for each launch, so that the ranks can compare their proposals in between.
__global__ void __launch_bounds__(block_threads)
    advance_one_column(Leaf leaf, int column, const Candidate* candidates, int candidate_count, Candidate* proposal,
                       Candidate* of_block, unsigned* finished_blocks) {
  __shared__ double pivot_row[widest_leaf];
  Index pivot = -1;
  if (column > 0) {
    const Candidate* winner = candidates;
    for (int i = 1; i < candidate_count; ++i) winner = candidates[i].bid.beats(winner->bid) ? candidates + i : winner;
    if (threadIdx.x < leaf.entries.columns) pivot_row[threadIdx.x] = winner->values[threadIdx.x];
    if (blockIdx.x == 0 && threadIdx.x == 0) leaf.pivots[column - 1] = winner->bid.row;
    if (leaf.axis.owns(winner->bid.row)) pivot = leaf.to_local(winner->bid.row);
    __syncthreads();
  }

  const bool proposes = column < leaf.entries.columns;
  Bid bid{};
  for (int row = blockIdx.x * block_threads + threadIdx.x; row < leaf.entries.rows; row += gridDim.x * block_threads) {
    if (row == pivot) leaf.taken[row] = 1;
    if (leaf.taken[row] != 0) continue;
    if (column > 0) eliminate_in_memory(leaf, row, column - 1, pivot_row);
    if (proposes) bid = better(bid, bid_for(*leaf.entries.at(row, column), row));
  }
  if (!proposes) return;

  bid = best_of_block(bid);
  if (threadIdx.x == 0) of_block[blockIdx.x].bid = bid;
  if (!is_last_block(finished_blocks)) return;
  bid = best_of_grid(of_block);
  if (threadIdx.x == 0) proposal->bid = {bid.strength, leaf.to_global(bid.row)};
  if (bid.strength != 0 && threadIdx.x < leaf.entries.columns) {
    proposal->values[threadIdx.x] = __ldcg(leaf.entries.at(bid.row, threadIdx.x));
  }
}

}  // namespace

CudaLeaves::CudaLeaves(Device& device, Queue& queue)
    : stream_(stream_of(queue)),
      most_blocks_(std::min(gpu_attribute(cudaDevAttrMultiProcessorCount), block_threads)),
      has_cooperative_launch_(gpu_attribute(cudaDevAttrCooperativeLaunch) != 0),
      block_candidates_(device.allocate(2 * most_blocks_ * sizeof(Candidate))),
      finished_blocks_(device.allocate(sizeof(unsigned))) {
  queue.fill(finished_blocks_.bytes(), 0);
}

Index CudaLeaves::rows_per_thread(Index rows) const {
  const Index needed = divide_rounding_up<Index>(rows, most_blocks_ * block_threads);
  return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(std::max<Index>(needed, 1))));
}

Index CudaLeaves::width(Index rows, bool alone) const {
  constexpr Index width_in_memory = 16;
  const bool in_registers = alone && has_cooperative_launch_ && rows_per_thread(rows) <= most_rows_per_thread;
  return in_registers ? widest_leaf / rows_per_thread(rows) : width_in_memory;
}

void CudaLeaves::advance(const Leaf& leaf, int column, std::span<const Candidate> candidates, Candidate* proposal) {
  const auto blocks =
      std::clamp<Index>(divide_rounding_up<Index>(leaf.entries.rows, 2 * block_threads), 1, most_blocks_);
  advance_one_column<<<blocks, block_threads, 0, stream_>>>(leaf, column, candidates.data(), candidates.size(),
                                                            proposal, block_candidates_.data<Candidate>(),
                                                            finished_blocks_.data<unsigned>());
  check_launch("advance_one_column");
}

bool CudaLeaves::factor(const Leaf& leaf) {
  const Index held = rows_per_thread(leaf.entries.rows);
  if (!has_cooperative_launch_ || held > most_rows_per_thread) return false;
  const auto kernel = held == 1   ? factor_in_registers<1>
                      : held == 2 ? factor_in_registers<2>
                      : held == 4 ? factor_in_registers<4>
                                  : factor_in_registers<most_rows_per_thread>;
  Leaf argument = leaf;
  auto* board = block_candidates_.data<Candidate>();
  void* arguments[] = {&argument, &board};
  const auto blocks = static_cast<unsigned>(divide_rounding_up(leaf.entries.rows, held * block_threads));
  const cudaError_t status =
      cudaLaunchCooperativeKernel(reinterpret_cast<void*>(kernel), blocks, block_threads, arguments, 0, stream_);
  if (status == cudaErrorCooperativeLaunchTooLarge) {  // Under MPS, a process may own only part of the GPU.
    cudaGetLastError();
    has_cooperative_launch_ = false;
    return false;
  }
  check_cuda(status, "factor_in_registers");
  return true;
}

}  // namespace clusterstress::hpl

#pragma once

#include "burn/hpl/kernels.hpp"
#include "topology/device/cuda.hpp"

namespace clusterstress::hpl {

// The GPU's pivot search and elimination. Kernels describes the members.
class CudaLeaves {
 public:
  CudaLeaves(Device& device, Queue& queue);

  Index width(Index rows, bool alone) const;
  void advance(const Leaf& leaf, int column, std::span<const Candidate> candidates, Candidate* proposal);
  bool factor(const Leaf& leaf);

 private:
  Index rows_per_thread(Index rows) const;

  cudaStream_t stream_;
  int most_blocks_;
  bool has_cooperative_launch_;
  Buffer block_candidates_;
  Buffer finished_blocks_;
};

}  // namespace clusterstress::hpl

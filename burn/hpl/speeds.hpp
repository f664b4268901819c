#pragma once

#include "burn/hpl/grid.hpp"
#include "burn/hpl/kernels.hpp"
#include "burn/hpl/sizing.hpp"

namespace clusterstress::hpl {

// The memory that the two measurements below would like. They make do with less.
std::size_t measuring_bytes(bool on_gpu);

// This device's rate in GEMMs of the update's form, over about `time`.
double measure_gemm_gflops(Lane& lane, Bytes memory, Seconds time, Monitor& monitor);

// Collective. Times the grid's rows and columns, and uses every operation that a solve will, since NCCL connects
// lazily. Leaves gemm_gflops unset.
Speeds measure_links(const Grid& grid, Queue& queue, Bytes memory);

}  // namespace clusterstress::hpl

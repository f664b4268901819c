#pragma once

#include <functional>
#include <vector>

#include "burn/kernels/kernels.hpp"

namespace clusterstress {

// Where kernels are set up and run. It must outlive their exercises.
struct Workbench {
  Device& device;
  Queue& queue;
  Monitor& monitor;
};

// Queues one run of a kernel, and owns its plan and workspace.
using KernelCall = std::function<void()>;

// A kernel with its data.
struct Exercise {
  std::vector<Buffer> inputs;
  Buffer output;
  KernelCall run;
  std::function<Mismatch()> verify;
};

struct SparseMatrix {
  std::size_t rows;  // And as many columns.
  std::size_t entries;
  std::int32_t* row_starts;
  std::int32_t* columns;
  double* values;
};

Exercise make_host_exercise(const Workbench& bench, Kernel kernel, const KernelPlan& plan);
// Only in a build with CUDA.
Exercise make_gpu_exercise(const Workbench& bench, Kernel kernel, const KernelPlan& plan);

}  // namespace clusterstress

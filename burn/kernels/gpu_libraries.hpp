#pragma once

#include "burn/kernels/exercise.hpp"
#include "burn/kernels/problems.hpp"

namespace clusterstress {

// The kernels that NVIDIA's libraries have: cuFFT's, CUB's and cuSPARSE's. Only in a build with CUDA.
class GpuLibraries {
 public:
  explicit GpuLibraries(const Workbench& bench) : bench_(bench) {}

  KernelCall fft(Complex* in, Complex* out, std::size_t count) const;
  KernelCall reduction(const std::uint64_t* in, std::uint64_t* out, std::size_t count) const;
  KernelCall scan(const std::uint64_t* in, std::uint64_t* out, std::size_t count) const;
  KernelCall sort(const std::uint32_t* in, std::uint32_t* out, std::size_t count) const;
  KernelCall spmv(const SparseMatrix& matrix, double* in, double* out) const;

 protected:
  const Workbench& bench() const { return bench_; }

 private:
  Workbench bench_;
};

}  // namespace clusterstress

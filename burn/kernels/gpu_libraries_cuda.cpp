#include <cufft.h>
#include <cusparse.h>

#include "base/narrow.hpp"
#include "burn/kernels/gpu_libraries.hpp"
#include "topology/device/cuda.hpp"

namespace clusterstress {
namespace {

void check_cufft(cufftResult status, const char* call) {
  if (status == CUFFT_SUCCESS) return;
  const std::string message = std::string(call) + ": cuFFT status " + std::to_string(status);
  switch (status) {
    case CUFFT_ALLOC_FAILED: throw OutOfMemory(message);
    case CUFFT_EXEC_FAILED: throw DeviceError(message);
    default: throw SetupError(message);  // Its "internal error" is most often a library that does not fit the GPU.
  }
}

void check_cusparse(cusparseStatus_t status, const char* call) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  const std::string message = std::string(call) + ": " + cusparseGetErrorString(status);
  switch (status) {
    case CUSPARSE_STATUS_ALLOC_FAILED: throw OutOfMemory(message);
    case CUSPARSE_STATUS_EXECUTION_FAILED:
    case CUSPARSE_STATUS_INTERNAL_ERROR: throw DeviceError(message);
    default: throw SetupError(message);
  }
}

struct FftPlan {
  FftPlan() { check_cufft(cufftCreate(&handle), "cufftCreate"); }
  ~FftPlan() { cufftDestroy(handle); }
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;

  cufftHandle handle = 0;
};

std::shared_ptr<cusparseContext> open_cusparse(const Queue& queue) {
  cusparseHandle_t handle = nullptr;
  check_cusparse(cusparseCreate(&handle), "cusparseCreate");
  std::shared_ptr<cusparseContext> library(handle, cusparseDestroy);
  check_cusparse(cusparseSetStream(handle, stream_of(queue)), "cusparseSetStream");
  return library;
}

std::shared_ptr<cusparseSpMatDescr> describe(const SparseMatrix& matrix) {
  cusparseSpMatDescr_t description = nullptr;
  const auto rows = narrow<std::int64_t>(matrix.rows);
  check_cusparse(cusparseCreateCsr(&description, rows, rows, narrow<std::int64_t>(matrix.entries), matrix.row_starts,
                                   matrix.columns, matrix.values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                   CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F),
                 "cusparseCreateCsr");
  return {description, cusparseDestroySpMat};
}

std::shared_ptr<cusparseDnVecDescr> describe(double* vector, std::size_t count) {
  cusparseDnVecDescr_t description = nullptr;
  check_cusparse(cusparseCreateDnVec(&description, narrow<std::int64_t>(count), vector, CUDA_R_64F),
                 "cusparseCreateDnVec");
  return {description, cusparseDestroyDnVec};
}

}  // namespace

KernelCall GpuLibraries::fft(Complex* in, Complex* out, std::size_t count) const {
  const auto plan = std::make_shared<FftPlan>();
  std::size_t workspace_bytes = 0;
  check_cufft(cufftMakePlan1d(plan->handle, fft_length, CUFFT_C2C, narrow<int>(count / fft_length), &workspace_bytes),
              "cufftMakePlan1d");
  check_cufft(cufftSetStream(plan->handle, stream_of(bench_.queue)), "cufftSetStream");
  return [=] {
    check_cufft(cufftExecC2C(plan->handle, reinterpret_cast<cufftComplex*>(in), reinterpret_cast<cufftComplex*>(out),
                             CUFFT_FORWARD),
                "cufftExecC2C");
  };
}

KernelCall GpuLibraries::spmv(const SparseMatrix& matrix, double* in, double* out) const {
  // Sizing and multiplying take the same arguments, but for the last.
  const auto call = [library = open_cusparse(bench_.queue), a = describe(matrix), x = describe(in, matrix.rows),
                     y = describe(out, matrix.rows)](auto function, auto last) {
    const double one = 1;
    const double zero = 0;
    check_cusparse(function(library.get(), CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a.get(), x.get(), &zero, y.get(),
                            CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, last),
                   "cusparseSpMV");
  };
  std::size_t workspace_bytes = 0;
  call(cusparseSpMV_bufferSize, &workspace_bytes);
  return [call, workspace = std::make_shared<Buffer>(bench_.device.allocate(workspace_bytes))] {
    call(cusparseSpMV, workspace->data());
  };
}

}  // namespace clusterstress

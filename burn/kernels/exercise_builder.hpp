#pragma once

#include <memory>

#include "burn/kernels/exercise.hpp"
#include "burn/kernels/problems.hpp"

namespace clusterstress {

// Sets each kernel its problem, once for both kinds of device. A Backend has the six kernels, and two loops over a
// function of an index: generate() stores its values, and compare() checks memory against them.
template <class Backend>
class ExerciseBuilder {
 public:
  ExerciseBuilder(const Workbench& bench, const KernelPlan& plan)
      : bench_(bench), backend_(bench), count_(plan.elements), seed_(plan.seed) {}

  Exercise build(Kernel kernel) && {
    switch (kernel) {
      case Kernel::fft: set_fft(); break;
      case Kernel::reduction:
        exercise_.run =
            backend_.reduction(input(count_, Differences{seed_}), output(1, RunningSums{seed_, count_ - 1}), count_);
        break;
      case Kernel::scan:
        exercise_.run = backend_.scan(input(count_, Differences{seed_}), output(count_, RunningSums{seed_}), count_);
        break;
      case Kernel::sort: set_sort(); break;
      case Kernel::spmv: set_spmv(); break;
      case Kernel::stencil: set_stencil(); break;
    }
    return std::move(exercise_);
  }

 private:
  template <class Values, class T = std::invoke_result_t<Values, std::size_t>>
  T* input(std::size_t count, const Values& values) {
    T* const data = exercise_.inputs.emplace_back(bench_.device.allocate(count * sizeof(T))).template data<T>();
    backend_.generate(data, count, values);
    bench_.monitor.progress();
    return data;
  }

  template <class Values, class T = std::invoke_result_t<Values, std::size_t>>
  T* output(std::size_t count, const Values& expected) {
    exercise_.output = bench_.device.allocate(count * sizeof(T));
    T* const data = exercise_.output.template data<T>();
    exercise_.verify = [backend = backend_, data, count, expected] { return backend.compare(data, count, expected); };
    return data;
  }

  void set_sort() {
    const SortedKeys sorted{seed_, std::countr_zero(count_)};
    exercise_.run = backend_.sort(input(count_, ShuffledKeys{sorted}), output(count_, sorted), count_);
  }

  void set_spmv() {
    const std::size_t rows = count_ / entries_per_row;
    const SparseProduct product{{seed_, rows / entries_per_row}, {seed_ + 1}, {seed_ + 2}};
    const SparseMatrix matrix{rows, count_, input(rows + 1, RowStarts{}), input(count_, product.columns),
                              input(count_, product.values)};
    exercise_.run = backend_.spmv(matrix, input(rows, product.vector), output(rows, product));
  }

  void set_stencil() {
    const Diffused diffused{{seed_}, count_, std::size_t{1} << (std::countr_zero(count_) / 2)};
    exercise_.run = backend_.stencil(input(count_, diffused.cells), output(count_, diffused), count_, diffused.width);
  }

  // The FFT rounds, so the first result that is close enough becomes the one that the rest must equal bit for bit.
  void set_fft() {
    const FadingTones tones{seed_};
    exercise_.run = backend_.fft(input(count_, tones), output(count_, ToneSpectra{tones}), count_);
    const auto* const result = exercise_.output.template data<std::uint64_t>();
    const Bytes kept = exercise_.inputs.emplace_back(bench_.device.allocate(count_ * sizeof(Complex))).bytes();
    exercise_.verify = [check_closeness = std::move(exercise_.verify), is_kept = false, backend = backend_,
                        queue = &bench_.queue, result, kept, count = count_]() mutable {
      if (is_kept) return backend.compare(result, count, StoredWords{reinterpret_cast<std::uint64_t*>(kept.data())});
      const Mismatch mismatch = check_closeness();
      queue->copy(kept.data(), result, kept.size());
      is_kept = !mismatch;
      return mismatch;
    };
  }

  Workbench bench_;
  Backend backend_;
  std::size_t count_;
  std::uint64_t seed_;
  Exercise exercise_;
};

}  // namespace clusterstress

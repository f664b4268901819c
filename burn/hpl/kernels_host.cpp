#include <cblas.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/narrow.hpp"
#include "burn/hpl/generator.hpp"
#include "burn/hpl/kernels.hpp"
#include "topology/device/host_device.hpp"
#include "topology/device/team.hpp"

namespace clusterstress::hpl {
namespace {

int blas(Index size) { return narrow<int>(size); }

// Both are stored by rows. Tiles keep the cache lines of both sides in use until they are finished.
void transpose(Matrix from, Matrix to) {
  constexpr Index tile = 8;
  constexpr Index band = 256;
  for (Index left = 0; left < from.columns; left += band) {
    const Index right = std::min(left + band, from.columns);
    for (Index top = 0; top < from.rows; top += tile) {
      const Index height = std::min(tile, from.rows - top);
      for (Index column = left; column < right; ++column) {
        const double* const source = from.at(top, column);
        double* const target = to.at(column, top);
        for (Index row = 0; row < height; ++row) target[row] = source[row * from.stride];
      }
    }
  }
}

void copy_row(Matrix from, Index from_row, Matrix to, Index to_row) {
  if (from.by_rows() && to.by_rows()) {
    std::copy_n(from.at(from_row, 0), from.columns, to.at(to_row, 0));
  } else {
    for (Index column = 0; column < from.columns; ++column) *to.at(to_row, column) = *from.at(from_row, column);
  }
}

Candidate propose(const Leaf& leaf, int column) {
  const double* const entries = leaf.entries.at(0, column);
  Bid best{};
  for (int row = 0; row < leaf.entries.rows; ++row) {
    const Bid bid = bid_for(entries[row], row);
    if (bid.strength > best.strength && leaf.taken[row] == 0) [[unlikely]] {
      best = bid;
    }
  }
  if (best.strength == 0) return {};
  Candidate candidate{{best.strength, leaf.to_global(best.row)}};
  for (Index each = 0; each < leaf.entries.columns; ++each) candidate.values[each] = *leaf.entries.at(best.row, each);
  return candidate;
}

class HostKernels final : public Kernels {
 public:
  HostKernels(std::vector<int> cores, Monitor& monitor) : cores_(std::move(cores)), monitor_(monitor) {}

  void generate(Matrix local, const Layout& layout) override {
    std::vector<std::uint64_t> column_starts(static_cast<std::size_t>(layout.columns.before(layout.n + 1)));
    for (std::size_t column = 0; column < column_starts.size(); ++column) {
      column_starts[column] = state_at(0, layout.columns.to_global(static_cast<Index>(column)), layout.n);
    }
    for_each_row(local, [&](Index row) {
      const Jump down = jump_over(static_cast<std::uint64_t>(layout.rows.to_global(row)));
      double* entry = local.at(row, 0);
      for (const std::uint64_t start : column_starts) *entry++ = to_entry(down(start));
      std::fill(entry, local.at(row, local.columns), 0.0);
    });
  }

  void copy(Matrix from, Matrix to) override {
    if (!from.by_rows()) return copy(from.transposed(), to.transposed());
    if (!to.by_rows()) return transpose(from, to.transposed());
    for (Index row = 0; row < from.rows; ++row) copy_row(from, row, to, row);
  }

  void copy_rows(Matrix from, Matrix to, std::span<const RowMove> moves) override {
    for (const RowMove& move : moves) copy_row(from, move.from, to, move.to);
  }

  void multiply(double alpha, Matrix a, Matrix b, double beta, Matrix c) override {
    if (c.empty()) return;
    const auto turn = [&](const Matrix& factor) { return factor.order == c.order ? CblasNoTrans : CblasTrans; };
    cblas_dgemm(c.by_rows() ? CblasRowMajor : CblasColMajor, turn(a), turn(b), blas(c.rows), blas(c.columns),
                blas(a.columns), alpha, a.data, blas(a.stride), b.data, blas(b.stride), beta, c.data, blas(c.stride));
  }

  void solve_lower(Matrix l, Matrix b) override {
    if (b.empty()) return;
    cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasUnit, blas(b.rows), blas(b.columns), 1, l.data,
                blas(l.stride), b.data, blas(b.stride));
  }

  void solve_upper(Matrix u, double* x) override {
    if (u.empty()) return;
    cblas_dtrsv(CblasRowMajor, CblasUpper, CblasNoTrans, CblasNonUnit, blas(u.rows), u.data, blas(u.stride), x, 1);
  }

  void subtract_product(Matrix a, const double* x, double* y) override {
    if (a.empty()) return;
    cblas_dgemv(CblasRowMajor, CblasNoTrans, blas(a.rows), blas(a.columns), -1, a.data, blas(a.stride), x, 1, 1, y, 1);
  }

  void sum_magnitudes(Matrix a, double* sums) override {
    for (Index row = 0; row < a.rows; ++row) sums[row] = cblas_dasum(blas(a.columns), a.at(row, 0), 1);
  }

  Index leaf_width(Index /*rows*/, bool /*alone*/) const override { return 8; }

  void advance_leaf(const Leaf& leaf, int column, std::span<const Candidate> candidates, Candidate* proposal) override {
    if (column > 0) {
      const auto wins = [](const Candidate& left, const Candidate& right) { return left.bid.beats(right.bid); };
      winners_.at(column - 1) = *std::min_element(candidates.begin(), candidates.end(), wins);
      eliminate(leaf, column - 1);
    }
    if (column < leaf.entries.columns) {
      *proposal = propose(leaf, column);
    } else {
      restore_pivot_rows(leaf);
    }
  }

  void collect_pivot_rows(const Leaf& leaf, Matrix panel, Matrix to) override {
    for (Index row = 0; row < to.rows; ++row) {
      if (leaf.axis.owns(leaf.pivots[row])) {
        copy_row(panel, leaf.to_local(leaf.pivots[row]), to, row);
      } else {
        std::fill_n(to.at(row, 0), to.columns, 0.0);
      }
    }
  }

 private:
  void eliminate(const Leaf& leaf, int column) const {
    const Candidate& pivot = winners_.at(column);
    const Matrix& entries = leaf.entries;
    leaf.pivots[column] = pivot.bid.row;
    if (leaf.axis.owns(pivot.bid.row)) leaf.taken[leaf.to_local(pivot.bid.row)] = 1;
    cblas_dscal(blas(entries.rows), 1 / pivot.values[column], entries.at(0, column), 1);
    for (Index later = column + 1; later < entries.columns; ++later) {
      cblas_daxpy(blas(entries.rows), -pivot.values[later], entries.at(0, column), 1, entries.at(0, later), 1);
    }
  }

  // BLAS cannot skip rows, so it has eliminated the pivot rows too.
  void restore_pivot_rows(const Leaf& leaf) const {
    for (const Candidate& pivot : std::span(winners_).first(static_cast<std::size_t>(leaf.entries.columns))) {
      if (!leaf.axis.owns(pivot.bid.row)) continue;
      const Index row = leaf.to_local(pivot.bid.row);
      for (Index column = 0; column < leaf.entries.columns; ++column) {
        *leaf.entries.at(row, column) = pivot.values[column];
      }
    }
  }

  template <class Work>
  void for_each_row(const Matrix& matrix, const Work& work) {
    constexpr Index entries_worth_threads = 1 << 22;
    const Index members = matrix.rows * matrix.columns < entries_worth_threads ? 1 : std::ssize(cores_);
    const auto do_share = [&](Index member) {
      for (Index row = matrix.rows * member / members; row < matrix.rows * (member + 1) / members; ++row) {
        work(row);
        if (row % 64 == 0) monitor_.progress();
      }
    };
    if (members == 1) return do_share(0);
    run_on_each_cpu(cores_, monitor_, "HPL's generator", do_share);
  }

  std::vector<int> cores_;
  Monitor& monitor_;
  std::array<Candidate, widest_leaf> winners_{};
};

}  // namespace

std::unique_ptr<Kernels> make_host_kernels(Device& device, Monitor& monitor) {
  return std::make_unique<HostKernels>(dynamic_cast<HostDevice&>(device).cores(), monitor);
}

}  // namespace clusterstress::hpl

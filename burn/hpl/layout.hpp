#pragma once

#include <algorithm>

#include "base/units.hpp"
#include "burn/hpl/matrix.hpp"

namespace clusterstress::hpl {

struct Problem {
  Index n = 0;
  Index nb = 0;

  double operations() const { return (2.0 / 3 * static_cast<double>(n) + 1.5) * static_cast<double>(n * n); }
};

// P by Q ranks.
struct Shape {
  int rows = 1;
  int columns = 1;
  bool column_major = false;  // Consecutive ranks share a column of the grid, rather than a row.

  int ranks() const { return rows * columns; }
  int row_of(int rank) const { return column_major ? rank % rows : rank / columns; }
  int column_of(int rank) const { return column_major ? rank / rows : rank % columns; }
};

// One dimension, dealt out in blocks like cards.
struct Axis {
  Index nb = 1;
  int ranks = 1;
  int me = 0;

  HOST_AND_DEVICE int owner(Index global) const { return static_cast<int>(global / nb % ranks); }
  HOST_AND_DEVICE bool owns(Index global) const { return owner(global) == me; }
  HOST_AND_DEVICE Index to_global(Index local) const { return (local / nb * ranks + me) * nb + local % nb; }
  // How many of this rank's lie before `global`: the local index of one that it owns.
  HOST_AND_DEVICE Index before(Index global) const {
    const Index round = nb * ranks;
    const Index into_mine = global % round - me * nb;
    return global / round * nb + (into_mine < 0 ? 0 : into_mine < nb ? into_mine : nb);
  }
};

// One rank's part of [A | b], which is N by N + 1.
struct Layout {
  Layout(Problem problem, Shape shape, int rank)
      : n(problem.n),
        nb(std::min(problem.nb, problem.n)),
        rows{nb, shape.rows, shape.row_of(rank)},
        columns{nb, shape.columns, shape.column_of(rank)} {}

  Index steps() const { return divide_rounding_up(n, nb); }

  Index n;
  Index nb;
  Axis rows;
  Axis columns;
};

}  // namespace clusterstress::hpl

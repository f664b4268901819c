#pragma once

#include <cstdint>
#include <span>

#include "base/build.hpp"
#include "topology/device/buffer.hpp"

namespace clusterstress::hpl {

using Index = std::int64_t;

enum class Order { by_rows, by_columns };

// A view of device memory.
struct Matrix {
  double* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index stride = 1;  // From one row to the next if stored by rows, otherwise from one column to the next.
  Order order = Order::by_rows;

  HOST_AND_DEVICE bool by_rows() const { return order == Order::by_rows; }
  HOST_AND_DEVICE double* at(Index row, Index column) const {
    return data + (by_rows() ? row * stride + column : column * stride + row);
  }
  bool empty() const { return rows == 0 || columns == 0; }

  Matrix block(Index row, Index column, Index height, Index width) const {
    return {at(row, column), height, width, stride, order};
  }
  Matrix row_range(Index first, Index count) const { return block(first, 0, count, columns); }
  Matrix column_range(Index first, Index count) const { return block(0, first, rows, count); }
  Matrix transposed() const { return {data, columns, rows, stride, by_rows() ? Order::by_columns : Order::by_rows}; }
};

template <class T>
Bytes bytes_of(T* first, Index count) {
  return std::as_writable_bytes(std::span(first, static_cast<std::size_t>(count)));
}

// Whole rows of a matrix that is stored by rows, with their padding.
inline Bytes bytes_of(const Matrix& matrix) { return bytes_of(matrix.data, matrix.rows * matrix.stride); }

}  // namespace clusterstress::hpl

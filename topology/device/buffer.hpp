#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

namespace clusterstress {

// Spans of device memory are handed to queues and kernels, and never read by host code.
using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

// Owns memory from a Device, which must outlive it.
class Buffer {
 public:
  Buffer() = default;
  Buffer(void* data, std::size_t size_bytes, std::function<void(void*)> release)
      : data_(data, std::move(release)), size_bytes_(size_bytes) {}

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_.get());
  }
  std::size_t size_bytes() const { return data_ ? size_bytes_ : 0; }
  Bytes bytes() const { return {data(), size_bytes()}; }

 private:
  std::unique_ptr<void, std::function<void(void*)>> data_;
  std::size_t size_bytes_ = 0;
};

}  // namespace clusterstress

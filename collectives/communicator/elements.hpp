#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "base/build.hpp"
#include "collectives/communicator/communicator.hpp"

namespace clusterstress {

// A 16-bit float that needs no CUDA header. It converts as a GPU does: to nearest, ties to even.
template <int mantissa_bits>
class ShortFloat {
 public:
  static constexpr int digits = mantissa_bits + 1;

  ShortFloat() = default;
  HOST_AND_DEVICE ShortFloat(float value)
      : bits_(static_cast<std::uint16_t>((std::signbit(value) ? sign : 0) | encode(value))) {}

  HOST_AND_DEVICE operator float() const {
    const unsigned magnitude = bits_ & ~sign;
    float value = std::bit_cast<float>(magnitude << dropped_bits) * rebias;
    if (magnitude >= infinity) value = magnitude == infinity ? INFINITY : NAN;
    return (bits_ & sign) != 0 ? -value : value;
  }

 private:
  static constexpr unsigned sign = 0x8000;
  static constexpr unsigned infinity = 0x7FFFU >> mantissa_bits << mantissa_bits;
  static constexpr int dropped_bits = 23 - mantissa_bits;
  // Two to the power of the difference between this format's exponent bias and a float's.
  static constexpr float rebias = std::bit_cast<float>((254U - (infinity >> (mantissa_bits + 1))) << 23);

  HOST_AND_DEVICE static unsigned encode(float value) {
    if (std::isnan(value)) return 0x7FFF;
    const auto wide = std::bit_cast<std::uint32_t>(std::fabs(value) / rebias);
    const unsigned rounded = (wide + (1U << (dropped_bits - 1)) - 1 + (wide >> dropped_bits & 1)) >> dropped_bits;
    return rounded < infinity ? rounded : infinity;
  }

  std::uint16_t bits_ = 0;
};

using Fp16 = ShortFloat<10>;
using Bf16 = ShortFloat<7>;

// Calls `visit` with a zero of the host's type for such elements.
template <class Visitor>
auto visit_element_type(ElementType type, Visitor&& visit) {
  switch (type) {
    case ElementType::int8: return visit(std::int8_t{});
    case ElementType::uint8: return visit(std::uint8_t{});
    case ElementType::int32: return visit(std::int32_t{});
    case ElementType::uint32: return visit(std::uint32_t{});
    case ElementType::int64: return visit(std::int64_t{});
    case ElementType::uint64: return visit(std::uint64_t{});
    case ElementType::fp16: return visit(Fp16{});
    case ElementType::bf16: return visit(Bf16{});
    case ElementType::fp32: return visit(float{});
    default: return visit(double{});
  }
}

inline std::size_t element_bytes(ElementType type) {
  return visit_element_type(type, [](auto zero) { return sizeof zero; });
}

}  // namespace clusterstress

#pragma once

#include <concepts>
#include <stdexcept>
#include <string>
#include <utility>

namespace clusterstress {

// Sizes are 64-bit everywhere, and narrowed once, at the vendor call that needs it.
template <std::integral To, std::integral From>
To narrow(From value) {
  if (!std::in_range<To>(value)) throw std::overflow_error(std::to_string(value) + " overflows a library's argument");
  return static_cast<To>(value);
}

}  // namespace clusterstress

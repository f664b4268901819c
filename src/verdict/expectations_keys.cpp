#include "src/verdict/expectations_keys.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace clusterstress {

std::string format_quantity(double amount, Dimension dimension) {
  switch (dimension) {
    case Dimension::bytes: return format_bytes(amount);
    case Dimension::watts: return fmt::format("{} W", amount);
    case Dimension::gigabits_per_second: return fmt::format("{} Gb/s", amount);
    case Dimension::count: break;
  }
  return fmt::format("{}", amount);
}

}  // namespace clusterstress

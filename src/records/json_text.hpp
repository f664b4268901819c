#pragma once

#include <string>
#include <string_view>

#include "src/records/fields.hpp"

namespace clusterstress {

// JSON values as text, for output that is too large to build as a tree first.

// Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);
// NaN and the infinities become null.
std::string json_number(double number);
std::string json_object(const Fields& fields);

}  // namespace clusterstress

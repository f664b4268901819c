#pragma once

#include <string_view>
#include <vector>

namespace clusterstress {

// The name that takes the fewest edits to reach from `typed`, whatever the case. Empty if there are no names.
std::string_view nearest_name(std::string_view typed, const std::vector<std::string_view>& names);

}  // namespace clusterstress

#pragma once

#include <vector>

#include "src/verdict/limits.hpp"

namespace clusterstress {

// Every limit that a site can override, by name.
std::vector<const Limit*> all_limits();

}  // namespace clusterstress

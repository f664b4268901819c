#pragma once

#include <string>

#include "src/verdict/report.hpp"

namespace clusterstress {

// A site.toml, with comments, that expects what the run found on the nodes that did not fail, and keeps the limits
// that it was judged by. Throws SetupError if there is no such node.
std::string draft_site(const Report& report);

}  // namespace clusterstress

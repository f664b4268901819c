#pragma once

#include <string>

#include "src/verdict/report.hpp"

namespace clusterstress {

// gpu-burn's last progress line and its closing lines, from a run of the burn command. A GPU that is not known to be
// either OK or FAULTY is left out: one that was not burnt to the end, or that a fault without an address may lie in.
std::string render_burn_lines(const Report& report);

}  // namespace clusterstress

#pragma once

#include <string>

#include "src/verdict/report.hpp"

namespace clusterstress {

// gpu-burn's last progress line and its closing lines, from a run of the burn command. A GPU that was neither blamed
// nor burnt to the end is left out, since it is not known to be either OK or FAULTY.
std::string render_burn_lines(const Report& report);

}  // namespace clusterstress

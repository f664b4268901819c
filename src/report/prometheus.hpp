#pragma once

#include <string>

#include "src/report/overview.hpp"

namespace clusterstress {

// A file for node_exporter's textfile collector, with series for each node but none for each rank.
std::string prometheus_text(const Overview& overview);

}  // namespace clusterstress

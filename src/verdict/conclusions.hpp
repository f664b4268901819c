#pragma once

#include "src/records/evidence.hpp"
#include "src/verdict/finding.hpp"
#include "src/verdict/site.hpp"

namespace clusterstress {

// What all judges conclude: each finding once, the worst first, with the identity of the part that it names.
Findings conclude(const Evidence& evidence, const Site& site);

}  // namespace clusterstress

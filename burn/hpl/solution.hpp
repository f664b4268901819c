#pragma once

#include "burn/hpl/attempt.hpp"
#include "burn/hpl/norms.hpp"

namespace clusterstress::hpl {

// Collective. Solves U x = y, and leaves each rank the part of x that belongs to its columns.
void substitute(Attempt& attempt);

// Collective. Generates A and b again, over the factors, and measures how well x solves them.
Norms measure_norms(Attempt& attempt);

}  // namespace clusterstress::hpl

#pragma once

#include <functional>

#include "burn/hpl/attempt.hpp"

namespace clusterstress::hpl {

// Collective. Turns [A | b] into [U | y] by LU with partial pivoting, and calls `on_step`, if any, once for each panel.
void factorise(Attempt& attempt, const std::function<void()>& on_step);

}  // namespace clusterstress::hpl

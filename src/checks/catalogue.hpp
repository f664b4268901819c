#pragma once

#include <vector>

#include "src/checks/check.hpp"

namespace clusterstress {

Check health_check();
Check burn_check();
Check memory_check();
Check pcie_check();
Check kernels_check();
Check hpl_check();
Check links_check();
Check collectives_check();
Check combined_check();

// In the order in which they run.
std::vector<Check> all_checks();

// Those that --checks and --skip leave. Throws SetupError for an unknown name.
std::vector<Check> chosen_checks(const Options& options);

// The time that the profile and the options give a check.
Seconds budget_of(std::string_view check, const Options& options);

}  // namespace clusterstress

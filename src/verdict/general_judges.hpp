#pragma once

// The judges that belong to no check.

#include <string>
#include <vector>

#include "src/verdict/judge.hpp"

namespace clusterstress {

inline constexpr std::string_view gpu_without_rank_code = "placement.gpu_without_rank";

// A run that has only checks without load needs one rank on each node, and no more.
Judge placement_judge(std::vector<std::string> checks_without_load);
Judge rank_judge();
Judge stall_judge();
Judge baseline_judge(std::vector<RateMetric> metrics);

}  // namespace clusterstress

#pragma once

#include <string>

#include "src/records/rank_info.hpp"

namespace clusterstress {

// One JSON object on one line, as report.json and `plan --json` list them.
std::string rank_json(const RankInfo& rank);

}  // namespace clusterstress

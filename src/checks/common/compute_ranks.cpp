#include "src/checks/common/compute_ranks.hpp"

#include <algorithm>

#include "src/records/job_records.hpp"

namespace clusterstress {

ComputeRanks compute_ranks(const Evidence& evidence, std::string_view check) {
  const bool on_gpus =
      std::ranges::any_of(evidence.ranks(), [](const auto& rank) { return rank.second.gpu.has_value(); });
  ComputeRanks ranks;
  const auto add = [&](const RankFinished& /*fact*/, const PackedRecord& finished) {
    std::set<int>& alike = on_gpus && !evidence.rank(finished.rank).gpu ? ranks.idle : ranks.working;
    alike.insert(alike.end(), finished.rank);
  };
  evidence.each<RankFinished>(add, check);
  return ranks;
}

}  // namespace clusterstress

#include "src/verdict/judges.hpp"

namespace clusterstress {

const std::vector<Judge>& all_judges() {
  static const std::vector<Judge> judges{placement_judge(),    rank_judge(),        stall_judge(),    health_judge(),
                                         uniformity_judge(),   port_health_judge(), sensor_judge(),   burn_judge(),
                                         memory_judge(),       pcie_judge(),        kernels_judge(),  hpl_judge(),
                                         links_judge(),        collectives_judge(), combined_judge(), drift_judge(),
                                         expectations_judge(), baseline_judge()};
  return judges;
}

}  // namespace clusterstress

#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge pcie_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

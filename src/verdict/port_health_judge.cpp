#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge port_health_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge sensor_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge health_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

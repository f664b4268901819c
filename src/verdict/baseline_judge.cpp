#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge baseline_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

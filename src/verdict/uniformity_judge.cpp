#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge uniformity_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge burn_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

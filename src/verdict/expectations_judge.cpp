#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge expectations_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

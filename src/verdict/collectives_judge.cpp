#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge collectives_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

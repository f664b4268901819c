#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge combined_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

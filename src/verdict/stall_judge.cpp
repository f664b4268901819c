#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge stall_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

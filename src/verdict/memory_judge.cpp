#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge memory_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge kernels_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

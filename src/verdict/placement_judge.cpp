#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge placement_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

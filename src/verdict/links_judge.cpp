#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge links_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

#include "src/verdict/judges.hpp"

namespace clusterstress {

Judge hpl_judge() {
  return {[](const Evidence&, const Site&, Findings&) {}};
}

}  // namespace clusterstress

#include "src/checks/catalogue.hpp"

namespace clusterstress {

Check pcie_check() {
  return {.name = "pcie",
          .run = [](const CheckContext& context) { context.recorder.unfinished("nothing was measured"); }};
}

}  // namespace clusterstress

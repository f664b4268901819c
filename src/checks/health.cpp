#include "src/checks/catalogue.hpp"

namespace clusterstress {

Check health_check() {
  return {.name = "health",
          .run = [](const CheckContext& context) { context.recorder.unfinished("nothing was measured"); },
          .applies_load = false};
}

}  // namespace clusterstress

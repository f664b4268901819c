#include "src/checks/catalogue.hpp"

namespace clusterstress {

Check collectives_check() {
  return {.name = "collectives",
          .run = [](const CheckContext& context) { context.recorder.unfinished("nothing was measured"); }};
}

}  // namespace clusterstress

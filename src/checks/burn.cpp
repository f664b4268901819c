#include "src/checks/catalogue.hpp"

namespace clusterstress {

Check burn_check() {
  return {.name = "burn",
          .run = [](const CheckContext& context) { context.recorder.unfinished("nothing was measured"); }};
}

}  // namespace clusterstress

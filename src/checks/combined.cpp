#include "src/checks/catalogue.hpp"

namespace clusterstress {

Check combined_check() {
  return {.name = "combined",
          .run = [](const CheckContext& context) { context.recorder.unfinished("nothing was measured"); }};
}

}  // namespace clusterstress

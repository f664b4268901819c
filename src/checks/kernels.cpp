#include "src/checks/catalogue.hpp"

namespace clusterstress {

Check kernels_check() {
  return {.name = "kernels",
          .run = [](const CheckContext& context) { context.recorder.unfinished("nothing was measured"); }};
}

}  // namespace clusterstress

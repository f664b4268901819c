#include "src/checks/catalogue.hpp"

namespace clusterstress {

Check hpl_check() {
  return {.name = "hpl",
          .run = [](const CheckContext& context) { context.recorder.unfinished("nothing was measured"); }};
}

}  // namespace clusterstress

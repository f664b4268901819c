#include "src/checks/catalogue.hpp"

namespace clusterstress {

Check memory_check() {
  return {.name = "memory",
          .run = [](const CheckContext& context) { context.recorder.unfinished("nothing was measured"); }};
}

}  // namespace clusterstress

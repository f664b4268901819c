#include "src/checks/catalogue.hpp"

namespace clusterstress {

Check links_check() {
  return {.name = "links",
          .run = [](const CheckContext& context) { context.recorder.unfinished("nothing was measured"); }};
}

}  // namespace clusterstress

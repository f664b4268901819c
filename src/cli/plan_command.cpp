#include "src/cli/commands.hpp"

namespace clusterstress {

int plan_command(const Arguments& /*arguments*/) { throw SetupError("this build has no plan command"); }

}  // namespace clusterstress

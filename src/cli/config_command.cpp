#include "src/cli/commands.hpp"

namespace clusterstress {

int config_command(const Arguments& /*arguments*/) { throw SetupError("this build has no config command"); }

}  // namespace clusterstress

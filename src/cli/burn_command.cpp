#include "src/cli/commands.hpp"

namespace clusterstress {

int burn_command(const Arguments& /*arguments*/) { throw SetupError("this build has no burn command"); }

}  // namespace clusterstress

#include "src/cli/commands.hpp"

namespace clusterstress {

int hpl_command(const Arguments& /*arguments*/) { throw SetupError("this build has no hpl command"); }

}  // namespace clusterstress

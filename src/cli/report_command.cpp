#include "src/cli/commands.hpp"

namespace clusterstress {

int report_command(const Arguments& /*arguments*/) { throw SetupError("this build has no report command"); }

}  // namespace clusterstress

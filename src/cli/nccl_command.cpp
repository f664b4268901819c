#include "src/cli/commands.hpp"

namespace clusterstress {

int nccl_command(const Arguments& /*arguments*/) { throw SetupError("this build has no nccl command"); }

}  // namespace clusterstress

#pragma once

#include <string>

#include "src/records/fields.hpp"

namespace clusterstress {

// Such as "0.1.0 (3f2a9c1)".
std::string program_version();

// The libraries that this process has loaded, by name: "mpi", "ucx", "nccl", "cuda" and so on. Starts none of them.
Fields library_versions();

// The text of --version.
std::string describe_versions();

}  // namespace clusterstress

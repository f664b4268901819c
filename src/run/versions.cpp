#include "src/run/versions.hpp"

#include "collectives/world/world.hpp"

namespace clusterstress {

std::string program_version() { return "0.1.0"; }

Fields library_versions() { return {{"mpi", mpi_library_version()}}; }

std::string describe_versions() { return "clusterstress " + program_version() + '\n'; }

}  // namespace clusterstress

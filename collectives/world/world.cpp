#include "collectives/world/world.hpp"

#include <boost/mpi/communicator.hpp>
#include <boost/mpi/environment.hpp>

#include <array>

#include "base/text.hpp"
#include "collectives/world/launch.hpp"

namespace clusterstress {
namespace {

// Open MPI cannot start under an srun without PMIx, and a lone task has no need of it.
bool needs_mpi() {
  const std::optional<Launch> launch = detect_launch();
  const bool is_lone_task = launch && launch->ranks == 1 && launch->fewest_ranks == 1;
  return launch && !(is_lone_task && environment_variable("PMIX_RANK").empty());
}

}  // namespace

World::World(Monitor& monitor) : monitor_(monitor) {
  if (!needs_mpi()) return;
  const Waiting waiting(monitor_, "MPI_Init");
  environment_ = std::make_unique<boost::mpi::environment>(boost::mpi::threading::funneled);
}

World::~World() {
  const Waiting waiting(monitor_, "MPI_Finalize");
  environment_.reset();
}

Group World::everyone() const {
  if (!environment_) return Group::alone(monitor_);
  const auto all = std::make_shared<boost::mpi::communicator>();
  return {all, all->rank(), monitor_};
}

std::string mpi_library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> buffer{};
  int length = 0;
  MPI_Get_library_version(buffer.data(), &length);
  const std::string text = buffer.data();
  return text.substr(0, text.find_first_of(",\n"));
}

}  // namespace clusterstress

#include "collectives/world/world.hpp"

#include <boost/mpi/communicator.hpp>
#include <boost/mpi/environment.hpp>

#include <array>

#include "collectives/world/launch.hpp"

namespace clusterstress {

World::World(Monitor& monitor) : monitor_(monitor) {
  if (!detect_launch()) return;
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

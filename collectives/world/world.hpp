#pragma once

#include <memory>
#include <string>

#include "collectives/world/group.hpp"

namespace boost::mpi {
class environment;
}

namespace clusterstress {

// MPI's lifetime. A process that no launcher started is a world of one and never touches MPI, so it runs on a node
// whose fabric is broken.
class World {
 public:
  explicit World(Monitor& monitor);
  // Collective. Every Group must be gone by then.
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  Group everyone() const;

 private:
  Monitor& monitor_;
  std::unique_ptr<boost::mpi::environment> environment_;
};

// Such as "Open MPI v4.1.4". Needs no World.
std::string mpi_library_version();

}  // namespace clusterstress

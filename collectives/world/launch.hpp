#pragma once

#include <optional>
#include <string>

namespace clusterstress {

// What the launcher put in this process's environment. It is known before MPI starts, and even if MPI never does.
struct Launch {
  int rank = 0;
  int ranks = 1;    // 0 where the launcher does not say.
  std::string job;  // The same on all ranks of one launch, and safe in a file name.
};

// Nothing if this process was started by hand.
std::optional<Launch> detect_launch();

// True on one process of a launch: the one that prints what all of them would otherwise say.
inline bool speaks_for_the_job() { return detect_launch().value_or(Launch{}).rank == 0; }

std::string host_name();

}  // namespace clusterstress

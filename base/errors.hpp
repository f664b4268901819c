#pragma once

#include <stdexcept>

namespace clusterstress {

// Bad usage, input or set-up. The message names the cause and the fix. Status 2: nothing is drained.
struct SetupError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A GPU refused or failed a call. Its rank is blamed and sits out the rest of the run.
struct DeviceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Memory ran short. The check is incomplete, and nobody is blamed.
struct OutOfMemory : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// MPI or NCCL failed. The rank that sees this is as likely a victim as the culprit, so it is not blamed.
struct CommunicationError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Another rank failed inside a step that all ranks share, so waiting for it is pointless. Only the runner catches
// this, which is why it is not a std::exception.
struct Abandoned {};

}  // namespace clusterstress

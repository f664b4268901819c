#pragma once

#include <mpi.h>

#include <array>
#include <string>

#include "base/errors.hpp"

namespace clusterstress {

inline void check_mpi(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw CommunicationError(std::string(call) + ": " + text.data());
}

}  // namespace clusterstress

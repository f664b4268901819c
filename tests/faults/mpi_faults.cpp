// Preloaded over MPI. With HANG_IN=MPI_Init or MPI_Finalize, that call never returns on rank HANG_RANK.
#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

namespace {

std::string_view setting(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void hang_if_asked(std::string_view call) {
  while (setting("HANG_IN") == call && setting("HANG_RANK") == setting("OMPI_COMM_WORLD_RANK")) pause();
}

}  // namespace

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  hang_if_asked("MPI_Init");
  return PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Finalize() {
  hang_if_asked("MPI_Finalize");
  return PMPI_Finalize();
}

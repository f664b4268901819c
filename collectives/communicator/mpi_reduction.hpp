#pragma once

#include <mpi.h>

#include "collectives/communicator/communicator.hpp"

namespace clusterstress {

struct MpiReduction {
  MPI_Datatype type;
  MPI_Op operation;
};

// MPI's terms for one of NCCL's reductions. An average is a sum, which `divide_elements` completes.
MpiReduction mpi_reduction(ElementType type, Reduction how);
void divide_elements(Bytes sums, ElementType type, int divisor);

}  // namespace clusterstress

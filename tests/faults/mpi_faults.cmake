add_library(mpi_faults SHARED ${CMAKE_CURRENT_LIST_DIR}/mpi_faults.cpp)
target_link_libraries(mpi_faults PRIVATE MPI::MPI_CXX)
set_target_properties(mpi_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

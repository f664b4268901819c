# libgemm_faults.so, for LD_PRELOAD. It links neither BLAS nor CUDA, and takes them from the program that it is put into.
find_sources(fault_sources ${CMAKE_CURRENT_LIST_DIR}/gemm_faults*.cpp)
add_library(gemm_faults MODULE ${fault_sources})
target_include_directories(gemm_faults PRIVATE ${PROJECT_SOURCE_DIR} ${CBLAS_INCLUDE_DIR})
target_include_directories(gemm_faults SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(gemm_faults PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(gemm_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

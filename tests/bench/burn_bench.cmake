add_executable(burn_bench ${CMAKE_CURRENT_LIST_DIR}/burn_bench.cpp)
target_link_libraries(burn_bench PRIVATE burn)
set_target_properties(burn_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

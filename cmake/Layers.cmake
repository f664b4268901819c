# Compiler settings, and the function that turns a top-level folder into a library.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
if(CMAKE_VERSION VERSION_LESS 3.25.2) # Which does not know how to ask nvcc for C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CUDA_FLAGS_RELEASE "-O2")

set(cxx_flags -Wall -Wextra -Wpedantic -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  list(APPEND cxx_flags -Wno-restrict) # GCC 12 sees overlaps inside std::string that are not there.
endif()
set(cuda_flags --expt-relaxed-constexpr -Xfatbin=-compress-all -Xcompiler=-Wall)
if(CLUSTERSTRESS_WERROR)
  list(APPEND cxx_flags -Werror)
  list(APPEND cuda_flags --Werror=all-warnings)
endif()
if(CLUSTERSTRESS_SANITIZE)
  list(APPEND cxx_flags -O1 -g1 -fsanitize=${CLUSTERSTRESS_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${CLUSTERSTRESS_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_flags}>" "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
add_compile_definitions(CLUSTERSTRESS_WITH_CUDA=${with_cuda})

# Parsing these is most of the time that a typical file takes to compile.
foreach(header algorithm atomic charconv chrono cmath deque functional map memory mutex optional set span string thread
        variant vector fmt/core.h)
  list(APPEND common_headers "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
endforeach()

# Lists the files that match the patterns. Those named *.cu or *_cuda.cpp are left out of a build without CUDA.
function(find_sources result)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  if(NOT with_cuda)
    list(FILTER sources EXCLUDE REGEX "(\\.cu|_cuda(_test)?\\.cpp)$")
  endif()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# add_layer(FOLDER PUBLIC ... PRIVATE ...)
#
# A layer publishes an include folder that holds only a link to itself, so an include that points at a layer it does
# not link against fails to compile.
function(add_layer name)
  find_sources(sources ${name}/*.cpp ${name}/*.cu)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} ${ARGN})
  target_precompile_headers(${name} PRIVATE ${common_headers})

  set(include_folder ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_folder})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${name} ${include_folder}/${name} SYMBOLIC)
  target_include_directories(${name} PUBLIC ${include_folder})
endfunction()

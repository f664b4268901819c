# Run by CPack on the staged files. Gives the tarball the libraries that a bare node lacks. MPI, UCX, CUDA and NCCL must
# match the site's drivers and launcher, so they stay the site's, as does the C library.
if(NOT CPACK_GENERATOR STREQUAL "TGZ")
  return()
endif()
cmake_policy(VERSION 3.22)

find_program(patchelf patchelf)
if(NOT patchelf)
  message(FATAL_ERROR "The tarball needs patchelf, which apt, dnf (EPEL) and conda-forge have.")
endif()

set(prefix ${CPACK_TEMPORARY_DIRECTORY})
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${prefix}/bin/clusterstress
     RESOLVED_DEPENDENCIES_VAR libraries
     CONFLICTING_DEPENDENCIES_PREFIX ambiguous
     PRE_EXCLUDE_REGEXES "^ld(-linux|64)" "^lib(c|m|mvec|dl|rt|pthread|util|resolv|udev)\\.so"
                         "^lib(mpi|open-|pmi|uc[pstm]\\.|cu|nv|nccl)"
     # Only a compiler from a module or from conda-forge brings a C++ library that a node may lack.
     POST_EXCLUDE_REGEXES "^(/usr)?/lib[^/]*/([^/]*-linux-gnu/)?lib(stdc\\+\\+|gcc_s)\\.so")
foreach(name ${ambiguous_FILENAMES})
  list(GET ambiguous_${name} 0 library)
  list(APPEND libraries ${library})
endforeach()

file(MAKE_DIRECTORY ${prefix}/lib/clusterstress)
foreach(library ${libraries})
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} original)
  file(COPY_FILE ${original} ${prefix}/lib/clusterstress/${name})
  file(CHMOD ${prefix}/lib/clusterstress/${name} PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  # A run path serves only the file that holds it, and these libraries need each other.
  execute_process(COMMAND ${patchelf} --set-rpath $ORIGIN ${prefix}/lib/clusterstress/${name} COMMAND_ERROR_IS_FATAL ANY)
  file(APPEND ${prefix}/share/doc/clusterstress/bundled-libraries.txt "${name} from ${original}\n")
endforeach()

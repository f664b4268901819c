#include "topology/device/blas_threads.hpp"

#include <dlfcn.h>

#include <initializer_list>

namespace clusterstress {

void set_blas_threads(int count) {
  // Looked up at run time, since a site may swap the library without building again.
  for (const char* name :
       {"openblas_set_num_threads", "MKL_Set_Num_Threads", "bli_thread_set_num_threads", "flexiblas_set_num_threads"}) {
    // BLIS takes a long; the others read its lower half.
    if (void* const setter = dlsym(RTLD_DEFAULT, name)) reinterpret_cast<void (*)(long)>(setter)(count);
  }
}

}  // namespace clusterstress

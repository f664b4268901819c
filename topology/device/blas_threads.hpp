#pragma once

namespace clusterstress {

// Sets how many threads each CBLAS call of this process uses. Knows OpenBLAS, MKL, BLIS and FlexiBLAS.
void set_blas_threads(int count);

}  // namespace clusterstress

// The pseudoinverse of each matrix of a stack. Replaces backend.linalg.pinv.
//
// One block of a single warp per matrix, which it holds in shared memory; see jacobi.cuh.

#include "jacobi.cuh"

extern "C" __global__ void __launch_bounds__(WARP)
    pinv(const double* matrices, double* inverses, int rows, int columns, double rtol) {
    warp_pinv({own_item(inverses, rows * columns), rows, 1},
              {own_item(matrices, rows * columns), columns, 1}, rows, columns, rtol, shared_memory);
}

// The core consistency of each three-way model. Replaces cp.consistency.scores.
//
// One block of at least three warps per model. The block balances the loadings in shared memory,
// and one warp for each mode takes their pseudoinverse. The block then reads the tensor once, from
// global memory, to contract its first mode. The other modes are contracted in shared memory, and
// each entry of the core is compared with the target as it is made.
//
// Compiled for one RANK.

#include "block.cuh"
#include "jacobi.cuh"

constexpr int R = RANK, MODES = 3;

// `loadings` is (models, R, I + J + K). Bit n of `projected` projects the target in mode n.
extern "C" __global__ void __launch_bounds__(MAX_WARPS * WARP, 2)
    scores(const double* tensors, int tensor_stride, const double* loadings, double* results,
           int I, int J, int K, int projected, int divide_by_core) {
    const int width = I + J + K;
    auto length = [&](int n) { return n == 0 ? I : n == 1 ? J : K; };
    auto offset = [&](int n) { return n == 0 ? 0 : n == 1 ? I : I + J; };

    Arena arena;
    double* scratch = arena.take(MAX_WARPS);
    double* norms = arena.take(MODES * R);
    double* projectors = arena.take(MODES * R * R);
    double* balanced = arena.take(R * width);
    double* inverses = arena.take(R * width);
    double* work = arena.take(R * (width + MODES * R));
    double* once = arena.take(R * J * K);   // the tensor with one mode contracted
    double* twice = arena.take(R * R * K);  // and with two
    auto inverse = [&](int n) { return inverses + R * offset(n); };  // R x length(n)

    loadings = own_item(loadings, R * width);
    for (int index = warp(); index < MODES * R; index += warps()) {
        const double* row = loadings + index % R * width + offset(index / R);
        const double squared = warp_dot(row, row, length(index / R));
        if (lane() == 0) norms[index] = sqrt(squared);
    }
    __syncthreads();
    for_each(R * width, [&](int index) {
        const int r = index / width, t = index % width;
        const double share = cbrt(norms[r]) * cbrt(norms[R + r]) * cbrt(norms[2 * R + r]);
        const double norm = norms[((t >= I) + (t >= I + J)) * R + r];
        balanced[index] = loadings[index] / (norm + (norm == 0)) * share;
    });
    __syncthreads();

    if (const int n = warp(); n < MODES)
        warp_pinv({inverse(n), length(n), 1}, {balanced + offset(n), 1, width}, length(n), R,
                  EPS * max(R, length(n)), work + R * (offset(n) + n * R));
    __syncthreads();

    for_each(MODES * R * R, [&](int index) {
        const int n = index / (R * R), r = index / R % R, p = index % R;
        const double* row = balanced + r * width + offset(n);
        projectors[index] =
            projected >> n & 1 ? dot(row, inverse(n) + p * length(n), length(n)) : r == p;
    });
    multiply<R>(once, inverse(0), own_item(tensors, tensor_stride), I, J * K);
    __syncthreads();
    for_each(R * R * K, [&](int index) {
        const int p = index / (R * K), q = index / K % R, k = index % K;
        twice[index] = dot(inverse(1) + q * J, once + p * J * K + k, J, K);
    });
    __syncthreads();

    double misfit = 0, scale = 0;
    for_each(R * R * R, [&](int index) {
        const int p = index / (R * R), q = index / R % R, s = index % R;
        const double core = dot(inverse(2) + s * K, twice + index / R * K, K);
        double target = 0;
        for (int r = 0; r < R; ++r)
            target += projectors[r * R + p] * projectors[(R + r) * R + q] *
                      projectors[(2 * R + r) * R + s];
        misfit += (core - target) * (core - target);
        scale += divide_by_core ? core * core : target * target;
    });
    misfit = block_sum(misfit, scratch);
    scale = block_sum(scale, scratch);
    // A model or tensor of zeros has nothing to divide by, and scores 0.
    if (threadIdx.x == 0) results[blockIdx.x] = scale == 0 ? 0 : 100 * (1 - misfit / scale);
}

// The cosines between the components of two three-way models. Replaces cp.components.congruence.
//
// One block per pair of models, and one warp at a time for each pair of their components. The
// loadings are a few kilobytes, so every warp reads them from global memory for itself.

#include "block.cuh"

DEVICE double cosine(const double* a, const double* b, int length) {
    const double size = sqrt(warp_dot(a, a, length)), other = sqrt(warp_dot(b, b, length));
    return warp_dot(a, b, length) / (size + (size == 0)) / (other + (other == 0));
}

// `firsts` and `seconds` are (models, rank, I + J + K).
extern "C" __global__ void __launch_bounds__(MAX_WARPS * WARP)
    congruence(const double* firsts, const double* seconds, double* results, int rank, int I, int J,
               int K) {
    const int width = I + J + K;
    for (int pair = warp(); pair < rank * rank; pair += warps()) {
        const double* a = own_item(firsts, rank * width) + pair / rank * width;
        const double* b = own_item(seconds, rank * width) + pair % rank * width;
        double product = cosine(a, b, I);
        product *= cosine(a + I, b + I, J);
        product *= cosine(a + I + J, b + I + J, K);
        if (lane() == 0) own_item(results, rank * rank)[pair] = product;
    }
}

// Dividing loops and sums among the threads of a one-dimensional block of whole warps.
//
// Sums are taken in a fixed order and without atomics, so a launch repeats bit for bit.

#ifndef GPUCORCON_BLOCK_CUH
#define GPUCORCON_BLOCK_CUH

#define DEVICE __device__ __forceinline__

[[maybe_unused]] constexpr double EPS = 2.220446049250313e-16;
constexpr int WARP = 32;
[[maybe_unused]] constexpr int MAX_WARPS = 8;
constexpr unsigned ALL_LANES = 0xffffffffu;

extern __shared__ double shared_memory[];

DEVICE int lane() { return threadIdx.x % WARP; }
DEVICE int warp() { return threadIdx.x / WARP; }
DEVICE int warps() { return blockDim.x / WARP; }

// Hands out the block's shared memory. The launcher asks for the sum of all that is taken.
struct Arena {
    double* next = shared_memory;

    DEVICE double* take(int count) {
        next += count;
        return next - count;
    }
};

// This block's item of a stack whose items are `size` entries apart.
template <class T>
DEVICE T* own_item(T* stack, int size) {
    return stack + static_cast<long long>(blockIdx.x) * size;
}

template <class Body>
DEVICE void for_each(int count, Body body) {
    for (int index = threadIdx.x; index < count; index += blockDim.x) body(index);
}

DEVICE void copy(double* to, const double* from, int count) {
    for_each(count, [&](int index) { to[index] = from[index]; });
}

DEVICE double dot(const double* a, const double* b, int length, int b_stride = 1) {
    double total = 0;
    for (int t = 0; t < length; ++t) total += a[t] * b[t * b_stride];
    return total;
}

// The sum over each group of `lanes` neighbours, a power of two. The whole warp must call.
// __dadd_rn is never fused with a product before it, so all lanes get the same bits and may
// branch on them together.
DEVICE double warp_sum(double value, int lanes = WARP) {
    for (int step = lanes / 2; step > 0; step /= 2)
        value = __dadd_rn(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
}

DEVICE double warp_dot(const double* a, const double* b, int length) {
    double total = 0;
    for (int t = lane(); t < length; t += WARP) total += a[t] * b[t];
    return warp_sum(total);
}

// The largest value in the warp. None may be NaN.
template <class T>
DEVICE T warp_max(T value) {
    for (int step = WARP / 2; step > 0; step /= 2) {
        const T other = __shfl_xor_sync(ALL_LANES, value, step);
        value = other > value ? other : value;
    }
    return value;
}

// The sum over the block, in every thread. Also a barrier. `scratch` holds MAX_WARPS values.
DEVICE double block_sum(double value, double* scratch) {
    value = warp_sum(value);
    if (lane() == 0) scratch[warp()] = value;
    __syncthreads();
    double total = 0;
    for (int w = 0; w < warps(); ++w) total += scratch[w];
    __syncthreads();
    return total;
}

// WIDTH sums of `length` terms for each of `items` items. add(item, term, totals) accumulates, and
// one thread calls store(item, totals). At least `lanes` neighbouring threads share an item, and
// more when that keeps the block busy.
template <int WIDTH, class Add, class Store>
DEVICE void sums(int items, int length, int lanes, Add add, Store store) {
    const int threads = blockDim.x;
    while (lanes < WARP && 2 * lanes * items <= threads && 4 * lanes <= length) lanes *= 2;
    const int part = threadIdx.x % lanes;
    for (int first = 0; first < items; first += threads / lanes) {
        const int item = first + threadIdx.x / lanes;
        double totals[WIDTH] = {};
        if (item < items) {
#pragma unroll 4
            for (int term = part; term < length; term += lanes) add(item, term, totals);
        }
#pragma unroll
        for (int w = 0; w < WIDTH; ++w) totals[w] = warp_sum(totals[w], lanes);
        if (item < items && part == 0) store(item, totals);
    }
}

// product = left right, where left is HEIGHT x inner and right is inner x columns.
// Neighbouring threads read neighbouring columns, and `right` is read once.
template <int HEIGHT>
DEVICE void multiply(double* product, const double* left, const double* right, int inner,
                     int columns) {
    sums<HEIGHT>(
        columns, inner, 1,
        [&](int column, int i, double* totals) {
            const double entry = right[i * columns + column];
#pragma unroll
            for (int r = 0; r < HEIGHT; ++r) totals[r] += left[r * inner + i] * entry;
        },
        [&](int column, const double* totals) {
#pragma unroll
            for (int r = 0; r < HEIGHT; ++r) product[r * columns + column] = totals[r];
        });
}

#endif

// Small dense linear systems. A singular one gives infinities or NaN, never a hang.

#ifndef GPUCORCON_SOLVE_CUH
#define GPUCORCON_SOLVE_CUH

#include "block.cuh"

// One column of the inverse of the positive definite N x N matrix entry(row, column), by one
// thread. Each thread repeats the L D L^T factorisation in registers, which saves N barriers.
template <int N, class Entry>
DEVICE void inverse_column(double* inverse, int column, Entry entry) {
    double a[N][N], x[N];
#pragma unroll
    for (int i = 0; i < N; ++i) {
        x[i] = i == column;
#pragma unroll
        for (int j = 0; j <= i; ++j) a[i][j] = entry(i, j);
    }
#pragma unroll
    for (int k = 0; k < N; ++k) {
        const double reciprocal = 1 / a[k][k];
#pragma unroll
        for (int i = N - 1; i > k; --i) {  // upwards, so that a[j][k] is not yet divided
            const double multiplier = a[i][k] * reciprocal;
#pragma unroll
            for (int j = k + 1; j <= i; ++j) a[i][j] -= multiplier * a[j][k];
            a[i][k] = multiplier;
            x[i] -= multiplier * x[k];
        }
        x[k] *= reciprocal;
    }
#pragma unroll
    for (int k = N - 1; k >= 0; --k) {
#pragma unroll
        for (int i = k + 1; i < N; ++i) x[k] -= a[i][k] * x[i];
        inverse[k * N + column] = x[k];
    }
}

// Gaussian elimination with partial pivoting on the N x (N + 1) augmented `system`, which it
// destroys, by the whole block. Ends with a barrier.
//
// Lanes own rows and warps share out the columns. Every warp finds the pivot for itself and rows
// are never swapped, so a step only reads its pivot's row and column and needs one barrier.
template <int N>
DEVICE void solve(double* system, double* solution) {
    constexpr int PITCH = N + 1, OWNED = (N + WARP - 1) / WARP;
    constexpr long long ROW_BITS = 255;
    static_assert(N <= ROW_BITS, "a row's number must fit the low bits of its key");

    int pivot_of[OWNED];  // the column in which each owned row was the pivot, or N until then
#pragma unroll
    for (int m = 0; m < OWNED; ++m) pivot_of[m] = lane() + m * WARP < N ? N : -1;
    auto row = [&](int m) { return system + (lane() + m * WARP) * PITCH; };

    for (int k = 0; k < N; ++k) {
        long long best = -1;  // magnitudes order as their bits do; the row rides in the lowest
#pragma unroll
        for (int m = 0; m < OWNED; ++m) {
            if (pivot_of[m] != N) continue;
            const long long magnitude = __double_as_longlong(row(m)[k]) & 0x7fffffffffffffffLL;
            const long long key = (magnitude & ~ROW_BITS) | (lane() + m * WARP);
            best = key > best ? key : best;
        }
        const int chosen = static_cast<int>(warp_max(best) & ROW_BITS);
        const double* pivot = system + chosen * PITCH;
        const double reciprocal = 1 / pivot[k];
#pragma unroll
        for (int m = 0; m < OWNED; ++m) {
            if (lane() + m * WARP == chosen) pivot_of[m] = k;
            if (pivot_of[m] != N) continue;
            const double multiplier = row(m)[k] * reciprocal;
            for (int j = k + 1 + warp(); j <= N; j += warps()) row(m)[j] -= multiplier * pivot[j];
        }
        __syncthreads();
    }

    if (warp() == 0) {
        for (int k = N - 1; k >= 0; --k) {
            double unknown = 0;
#pragma unroll
            for (int m = 0; m < OWNED; ++m)
                if (pivot_of[m] == k) solution[k] = unknown = row(m)[N] / row(m)[k];
            unknown = warp_sum(unknown);
#pragma unroll
            for (int m = 0; m < OWNED; ++m)
                if (0 <= pivot_of[m] && pivot_of[m] < k) row(m)[N] -= row(m)[k] * unknown;
        }
    }
    __syncthreads();
}

#endif

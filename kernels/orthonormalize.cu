// Modified Gram-Schmidt on the rows of each matrix. Replaces backend.linalg.orthonormalize.
//
// One block per matrix, which it takes in panels of ROWS rows for each warp. A warp keeps its rows
// in registers, CHUNKS entries of each to a lane, so no shared memory limits the matrix. It first
// removes the finished rows of earlier panels, which all warps read from global memory at about
// the same time. Then the warps finish their rows in turn, with one barrier for each turn.
//
// Compiled for one ROWS and one CHUNKS, the row length divided by 32 and rounded up.

#include "block.cuh"

using Row = double[CHUNKS];

DEVICE void load(Row& row, const double* from, int length) {
#pragma unroll
    for (int c = 0; c < CHUNKS; ++c) {
        const int t = lane() + c * WARP;
        row[c] = t < length ? from[t] : 0;
    }
}

DEVICE void store(double* to, const Row& row, int length) {
#pragma unroll
    for (int c = 0; c < CHUNKS; ++c) {
        const int t = lane() + c * WARP;
        if (t < length) to[t] = row[c];
    }
}

DEVICE double inner(const Row& a, const Row& b) {
    double total = 0;
#pragma unroll
    for (int c = 0; c < CHUNKS; ++c) total += a[c] * b[c];
    return warp_sum(total);
}

// Remove the direction of `unit` from rows[first] onwards.
DEVICE void project_out(Row (&rows)[ROWS], int first, const Row& unit) {
    double overlap[ROWS];  // all sums before any update, so that their latencies overlap
#pragma unroll
    for (int r = 0; r < ROWS; ++r)
        if (r >= first) overlap[r] = inner(rows[r], unit);
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
#pragma unroll
        for (int c = 0; c < CHUNKS; ++c)
            if (r >= first) rows[r][c] -= overlap[r] * unit[c];
    }
}

// `from` may be `q`.
DEVICE void gram_schmidt(double* q, const double* from, int count, int length) {
    for (int panel = 0; panel < count; panel += ROWS * warps()) {
        const int first = panel + ROWS * warp();
        Row rows[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const bool exists = first + r < count;  // rows past the end are zeros
            load(rows[r], from + exists * (first + r) * length, exists * length);
        }

        int removed = 0;
        for (int turn = panel; turn < min(count, panel + ROWS * warps()); turn += ROWS) {
            for (; turn <= first && first < count && removed < turn; ++removed) {
                Row unit;
                load(unit, q + removed * length, length);
                project_out(rows, 0, unit);
            }
            if (turn == first) {
#pragma unroll
                for (int r = 0; r < ROWS; ++r) {
                    if (first + r >= count) continue;
                    const double scale = 1 / sqrt(inner(rows[r], rows[r]));
#pragma unroll
                    for (int c = 0; c < CHUNKS; ++c) rows[r][c] *= scale;
                    store(q + (first + r) * length, rows[r], length);
                    project_out(rows, r + 1, rows[r]);
                }
            }
            __syncthreads();
        }
    }
}

extern "C" __global__ void __launch_bounds__(MAX_WARPS * WARP)
    orthonormalize(const double* matrices, double* results, int count, int length, int passes) {
    double* q = own_item(results, count * length);
    for (int pass = 0; pass < passes; ++pass)
        gram_schmidt(q, pass ? q : own_item(matrices, count * length), count, length);
}

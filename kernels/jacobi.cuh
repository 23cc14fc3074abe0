// The pseudoinverse of one matrix by one warp, through a one-sided Jacobi SVD.
//
// Pairs of the matrix's long vectors are rotated until all are orthogonal. No Gram matrix is
// formed, so the error grows with the condition number and not with its square. A lane owns every
// 32nd entry of every vector, so the rotations need shuffles but no barrier.

#ifndef GPUCORCON_JACOBI_CUH
#define GPUCORCON_JACOBI_CUH

#include "block.cuh"

constexpr int MAX_SWEEPS = 40;
constexpr double NEGLIGIBLE = EPS * EPS * EPS * EPS;  // a squared length, where entries are near 1

template <class T>
struct Matrix {
    T* entries;
    int row_stride, column_stride;

    DEVICE T& operator()(int row, int column) const {
        return entries[row * row_stride + column * column_stride];
    }
    DEVICE Matrix transposed() const { return {entries, column_stride, row_stride}; }
};

// Make the first `length` entries of a and b orthogonal, turning all `pitch`. Says if it had to.
DEVICE bool rotate(double* a, double* b, int length, int pitch) {
    const double aa = warp_dot(a, a, length), bb = warp_dot(b, b, length);
    const double ab = warp_dot(a, b, length);
    if (!(aa > NEGLIGIBLE && bb > NEGLIGIBLE && ab * ab > 4 * EPS * EPS * aa * bb)) return false;
    const double cotangent = (bb - aa) / (2 * ab);  // of twice the angle
    const double tangent = 1 / (cotangent + copysign(sqrt(1 + cotangent * cotangent), cotangent));
    const double cosine = 1 / sqrt(1 + tangent * tangent), sine = cosine * tangent;
    for (int t = lane(); t < pitch; t += WARP) {
        const double old = a[t];
        a[t] = cosine * old - sine * b[t];
        b[t] = sine * old + cosine * b[t];
    }
    return true;
}

// Singular values of at most rtol times the largest count as zero. The shorter side is at most
// WARP, and `work` holds (shorter side) x (rows + columns) values.
DEVICE void warp_pinv(Matrix<double> inverse, Matrix<const double> a, int rows, int columns,
                      double rtol, double* work) {
    if (rows < columns) {
        a = a.transposed();
        inverse = inverse.transposed();
    }
    const int length = max(rows, columns), count = min(rows, columns), pitch = length + count;

    double largest = 1e-300;
    for (int j = 0; j < count; ++j)
        for (int t = lane(); t < length; t += WARP) largest = fmax(largest, fabs(a(t, j)));
    const double scale = ldexp(1.0, -ilogb(warp_max(largest)));  // exact, and no square overflows

    // Each vector is followed by a row of the identity, which collects the rotations.
    for (int j = 0; j < count; ++j)
        for (int t = lane(); t < pitch; t += WARP)
            work[j * pitch + t] = t < length ? a(t, j) * scale : t - length == j;

    bool moved = true;
    for (int sweep = 0; moved && sweep < MAX_SWEEPS; ++sweep) {
        moved = false;
        for (int i = 0; i < count; ++i)
            for (int j = i + 1; j < count; ++j)
                moved |= rotate(work + i * pitch, work + j * pitch, length, pitch);
    }

    double own = 0, top = 0;  // squared singular values: lane j keeps the j-th
    for (int j = 0; j < count; ++j) {
        const double squared = warp_dot(work + j * pitch, work + j * pitch, length);
        top = fmax(top, squared);
        if (j == lane()) own = squared;
    }
    __syncwarp();
    if (lane() < count) {
        const double weight = sqrt(own) <= rtol * sqrt(top) ? 0 : 1 / own;  // NaN stays NaN
        for (int k = 0; k < count; ++k) work[lane() * pitch + length + k] *= weight;
    }
    __syncwarp();
    for (int k = 0; k < count; ++k) {
        for (int t = lane(); t < length; t += WARP) {
            double total = 0;
            for (int j = 0; j < count; ++j)
                total += work[j * pitch + length + k] * work[j * pitch + t];
            inverse(k, t) = total * scale;
        }
    }
}

#endif

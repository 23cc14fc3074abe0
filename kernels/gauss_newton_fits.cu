// Whole Levenberg-Marquardt PARAFAC fits of three-way tensors. Replaces
// cp.solver.gauss_newton_fits, whose modules derive the equations and give the names.
//
// One block per fit, from its start to its own stopping test, so a slow fit holds up no other.
// The working set is in shared memory, and so is the tensor if the launcher found room; otherwise
// it is read from global memory, twice for an accepted step and once for a rejected one, and
// once more if the fit is nearly exact. Every thread carries the same loss and damping, so the
// block takes each branch together.
//
// Compiled for one RANK.

#include "block.cuh"
#include "solve.cuh"

constexpr double RIDGE = 1e-12;
constexpr double NEARLY_EXACT = 1e-8;
constexpr double FIRST_DAMPING = 1e-3;
constexpr double LEAST_DAMPING = 1e-13;

constexpr int R = RANK, RR = R * R, UNKNOWNS = 2 * R * (R - 1);

// Where E_n[i, r] is among the unknowns. The diagonal, which is zero, is not among them.
DEVICE int place(int n, int i, int r) { return (n * R + i) * (R - 1) + r - (r > i); }

// The loadings of the two rest modes, end to end in R x (J + K), and their two Gram matrices.
struct Point {
    double *rest, *grams;

    DEVICE const double* gram(int n) const { return grams + n * RR; }
    DEVICE const double* other(int n) const { return gram(1 - n); }
    DEVICE double product(int r, int s) const { return grams[r * R + s] * grams[RR + r * R + s]; }
};

// Every method is called by the whole block.
struct Fit {
    int I, J, K, width;
    const double* x;  // I x JK
    Point point, trial;
    double *solved;   // R x I, of the trial evaluated last
    double *wide;     // R x JK: the Khatri-Rao product in evaluate, solved times x in linearize
    double *descent;  // R x (J + K)
    double *system, *sides, *e, *coupling, *inverses, *h, *w_inverse, *norms, *scratch;

    DEVICE Fit(const double* tensor, int I, int J, int K, bool staged)
        : I(I), J(J), K(K), width(J + K), x(tensor) {
        Arena arena;
        point = {arena.take(R * width), arena.take(2 * RR)};
        trial = {arena.take(R * width), arena.take(2 * RR)};
        solved = arena.take(R * I);
        wide = arena.take(R * J * K);
        descent = arena.take(R * width);
        system = arena.take(UNKNOWNS * (UNKNOWNS + 1));
        sides = arena.take(2 * RR);
        e = arena.take(UNKNOWNS);
        coupling = arena.take(2 * RR);
        inverses = arena.take(2 * RR);
        h = arena.take(RR);
        w_inverse = arena.take(RR);
        norms = arena.take(2 * R);
        scratch = arena.take(MAX_WARPS);
        if (staged) {
            double* room = arena.take(I * J * K);
            copy(room, tensor, I * J * K);
            x = room;
        }
    }

    // The inner product of row r of `a` with row s of `b` over the columns of rest mode n.
    DEVICE double mode_dot(int n, const double* a, int r, const double* b, int s) const {
        return dot(a + r * width + n * J, b + s * width + n * J, n ? K : J);
    }

    // Normalise the trial, solve the first mode for it, and return its loss.
    DEVICE double evaluate(double squared_norm) {
        double* rest = trial.rest;
        for_each(2 * R, [&](int index) {
            const double norm = sqrt(mode_dot(index / R, rest, index % R, rest, index % R));
            norms[index] = norm + (norm == 0);
        });
        __syncthreads();
        for_each(R * width, [&](int index) {
            rest[index] /= norms[(index % width >= J) * R + index / width];
        });
        __syncthreads();
        for_each(2 * RR, [&](int index) {
            trial.grams[index] = mode_dot(index / RR, rest, index / R % R, rest, index % R);
        });
        const int columns = J * K;
        for_each(R * columns, [&](int index) {
            const double* row = rest + index / columns * width;
            wide[index] = row[index % columns / K] * row[J + index % K];
        });
        __syncthreads();
        for_each(R, [&](int column) {
            inverse_column<R>(inverses, column, [&](int r, int s) {
                const double entry = trial.product(r, s);
                return r == s ? entry + (RIDGE * entry + (entry == 0)) : entry;
            });
        });
        __syncthreads();

        double fitted = 0;
        sums<R>(
            I, columns, columns < 32 ? 1 : 8,  // eight lanes to a row read whole memory sectors
            [&](int i, int column, double* totals) {
                const double entry = x[i * columns + column];
#pragma unroll
                for (int r = 0; r < R; ++r) totals[r] += wide[r * columns + column] * entry;
            },
            [&](int i, const double* totals) {
                double values[R];
#pragma unroll
                for (int r = 0; r < R; ++r)
                    solved[r * I + i] = values[r] = dot(inverses + r * R, totals, R);
#pragma unroll
                for (int r = 0; r < R; ++r) {
                    double applied = 0;
#pragma unroll
                    for (int s = 0; s < R; ++s) applied += trial.product(r, s) * values[s];
                    fitted += values[r] * (2 * totals[r] - applied);
                }
            });
        const double loss = squared_norm - block_sum(fitted, scratch);
        return loss < NEARLY_EXACT * squared_norm ? squared_residuals() : loss;
    }

    // Of the trial being evaluated, where a difference of norms keeps too few digits.
    DEVICE double squared_residuals() const {
        const int columns = J * K;
        double total = 0;
        for_each(I * columns, [&](int index) {
            double error = -x[index];
            for (int r = 0; r < R; ++r)
                error += solved[r * I + index / columns] * wide[r * columns + index % columns];
            total += error * error;
        });
        return block_sum(total, scratch);
    }

    // Make the trial the current point. Its solved loadings go straight to the result.
    DEVICE void accept(double* solved_result) {
        const Point previous = point;
        point = trial;
        trial = previous;
        copy(solved_result, solved, R * I);
    }

    // All of a step that does not depend on the damping, and so outlasts a rejection.
    DEVICE void linearize() {
        sums<1>(
            RR, I, 1,
            [&](int index, int i, double* total) {
                *total += solved[index / R * I + i] * solved[index % R * I + i];
            },
            [&](int index, const double* total) { h[index] = *total; });
        multiply<R>(wide, solved, x, I, J * K);
        for_each(R, [&](int column) {
            inverse_column<R>(w_inverse, column, [&](int r, int s) {
                return point.product(r, s) + (r == s ? RIDGE : 0);
            });
        });
        __syncthreads();
        for_each(R * width, [&](int index) {
            const int r = index / width, t = index % width, n = t >= J;
            const double *row = point.rest + r * width, *slice = wide + r * J * K;
            double model = 0;
            for (int s = 0; s < R; ++s)
                model += h[r * R + s] * point.other(n)[r * R + s] * point.rest[s * width + t];
            const double data = n ? dot(row, slice + t - J, J, K) : dot(row + J, slice + t * K, K);
            descent[index] = data - model;
        });
        __syncthreads();
        for_each(2 * RR, [&](int index) {
            sides[index] = mode_dot(index / RR, point.rest, index / R % R, descent, index % R);
        });
        __syncthreads();
    }

    // Put the damped step's end in the trial and return the gain that it promises.
    DEVICE double propose(double damping) {
        double strongest = 0;
        for (int r = 0; r < R; ++r) strongest = fmax(strongest, h[r * R + r]);
        auto penalty = [&](int r) { return damping * (h[r * R + r] + 1e-12 * strongest); };
        auto damped = [&](int n, int r, int s) {
            return h[r * R + s] * point.other(n)[r * R + s] + (r == s ? penalty(r) : 0);
        };

        for_each(2 * R, [&](int index) {
            const int n = index / R;
            inverse_column<R>(inverses + n * RR, index % R,
                              [&](int r, int s) { return damped(n, r, s); });
        });
        // Equation (n, i, r), unknown E_m[q, s].
        for_each(2 * RR * R, [&](int index) {
            const int equation = index / R, q = index % R;
            const int n = equation / RR, i = equation / R % R, r = equation % R;
            if (i == r) return;
            double through_solved = 0;
            for (int p = 0; p < R; ++p)
                through_solved +=
                    point.gram(n)[i * R + p] * point.other(n)[r * R + p] * w_inverse[p * R + q];
            double* row = system + place(n, i, r) * (UNKNOWNS + 1);
            for (int m = 0; m < 2; ++m) {
                for (int s = 0; s < R; ++s) {
                    double entry = -h[r * R + s] * (through_solved * point.other(m)[q * R + s]);
                    if (m == n && q == i) entry += damped(n, r, s);
                    if (m != n && q == r) entry += h[r * R + s] * point.gram(n)[i * R + s];
                    if (q != s) row[place(m, q, s)] = entry;
                }
            }
            if (q == 0) row[UNKNOWNS] = sides[equation];
        });
        __syncthreads();
        if constexpr (UNKNOWNS > 0) solve<UNKNOWNS>(system, e);
        auto unknown = [&](int n, int i, int r) { return i == r ? 0 : e[place(n, i, r)]; };

        for_each(2 * RR, [&](int index) {
            const int n = index / RR, a = index / R % R, b = index % R;
            double through_solved = 0;
            for (int s = 0; s < R; ++s) {
                double moved = 0;
                for (int q = 0; q < R; ++q) {
                    const int at = q * R + s;
                    moved += w_inverse[a * R + q] * (point.other(0)[at] * unknown(0, q, s) +
                                                     point.other(1)[at] * unknown(1, q, s));
                }
                through_solved += moved * h[s * R + b];
            }
            coupling[index] = h[a * R + b] * unknown(1 - n, b, a) -
                              point.other(n)[a * R + b] * through_solved;
        });
        __syncthreads();

        double promised = 0;
        for_each(width, [&](int t) {
            const int n = t >= J;
            double pull[R];
#pragma unroll
            for (int r = 0; r < R; ++r) {
                double coupled = 0;
                for (int a = 0; a < R; ++a)
                    coupled += coupling[n * RR + a * R + r] * point.rest[a * width + t];
                pull[r] = descent[r * width + t] - coupled;
            }
            for (int r = 0; r < R; ++r) {
                const double step = dot(inverses + n * RR + r * R, pull, R);
                trial.rest[r * width + t] = point.rest[r * width + t] + step;
                promised += step * (descent[r * width + t] + penalty(r) * step);
            }
        });
        return block_sum(promised, scratch);
    }
};

// The error in a loss. From the residuals, it is mostly that of the ridge.
DEVICE double rounding_of(double loss, double squared_norm) {
    if (!(loss < NEARLY_EXACT * squared_norm)) return 16 * EPS * squared_norm;
    return 16 * EPS * sqrt(loss) * sqrt(squared_norm) + 100 * RIDGE * RIDGE * squared_norm;
}

// Nielsen's rule. A quality of NaN, from a promise of nothing, gives the smallest factor.
DEVICE double next_damping(double damping, bool accepted, double quality) {
    const double centred = 2 * (quality < 0 ? 0 : quality > 1 ? 1 : quality) - 1;
    const double factor = accepted ? fmax(0.2, 1 - centred * centred * centred) : 6.0;
    return fmax(damping * factor, LEAST_DAMPING);
}

// `rests` is (fits, R, J + K) and holds the starts on entry. A stride of 0 shares one item.
extern "C" __global__ void __launch_bounds__(MAX_WARPS * WARP, 1)
    gauss_newton_fits(const double* tensors, int tensor_stride, const double* squared_norms,
                      int norm_stride, double* all_solved, double* rests, double* losses,
                      bool* convergence, long long* iterations, int I, int J, int K, int staged,
                      double tol, int max_iter) {
    double *solved = own_item(all_solved, R * I), *rest = own_item(rests, R * (J + K));
    const double squared_norm = *own_item(squared_norms, norm_stride);

    Fit fit(own_item(tensors, tensor_stride), I, J, K, staged);
    copy(fit.trial.rest, rest, R * (J + K));
    __syncthreads();
    double loss = fit.evaluate(squared_norm), damping = FIRST_DAMPING;
    fit.accept(solved);

    bool accepted = true, converged = false;
    int iteration = 0;
    for (; !converged && iteration < max_iter; ++iteration) {
        if (accepted) fit.linearize();
        const double promised = fit.propose(damping);
        const double trial_loss = fit.evaluate(squared_norm), gain = loss - trial_loss;
        const double rounding = rounding_of(loss, squared_norm);
        accepted = gain >= -rounding && trial_loss >= -1e3 * rounding;
        converged = fabs(promised) <= tol * loss + rounding;
        damping = next_damping(damping, accepted, gain / promised);
        if (accepted) {
            fit.accept(solved);
            loss = trial_loss;
        }
    }

    copy(rest, fit.point.rest, R * (J + K));
    if (threadIdx.x == 0) {
        losses[blockIdx.x] = loss;
        convergence[blockIdx.x] = converged;
        iterations[blockIdx.x] = iteration;
    }
}

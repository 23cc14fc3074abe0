"""Drifting peaks. The design saw the real tensors, and simulator seeds below 1000."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import gpucorcon
from gpucorcon import datasets

from .report import duration, times

FIRST_SEED, INTERVALS = 10_000, 140
CLEAR = 100  # times the noise in a run's summed signal, from which an area is clear of it
STARTS = 10
REAL = ["known_rank/hplc_reaction", "more_ranks/hplc_pesticides", "known_rank/hplc_all4"]
LABELLED = {(1.52, 1.76): 3, (3.55, 3.68): 2}

MANY = """
import resource, sys, time
import gpucorcon
from gpucorcon import datasets

def intervals(count):
    for n in range(count):
        yield datasets.chromatograms(shape=(8, 40, 20), compounds=1 + n % 4, rng=10_000 + n % 20)

gpucorcon.select_ranks(intervals(4), varying=1, rng=0)  # starts the workers
start = time.perf_counter()
gpucorcon.select_ranks(intervals(int(sys.argv[1])), varying=1, rng=0)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)
"""


@pytest.fixture
def data():
    folder = Path(os.environ.get("GPUCORCON_DATA", ""))
    if not (folder / "hplc_screen.npz").exists():
        pytest.skip("GPUCORCON_DATA does not name the real data")
    return folder


def matched(spectra, true):
    """The fitted spectrum for each true one, and the lowest congruence among those pairs."""
    first, second = (f / np.linalg.norm(f, axis=0) for f in (true, spectra))
    cosines = abs(first.T @ second)
    rows, columns = linear_sum_assignment(-cosines)
    return columns, cosines[rows, columns].min()


def timed(run, *arguments, **options):
    start = time.perf_counter()
    result = run(*arguments, **options)
    return result, time.perf_counter() - start


def tensorly(x, rank, seed):
    from tensorly.decomposition import parafac2
    from tensorly.parafac2_tensor import parafac2_to_tensor

    model = parafac2(x, rank, n_iter_max=2000, tol=1e-8, random_state=seed)
    return parafac2_to_tensor(model), model.factors[2]


def matcouply(x, rank, seed):
    from matcouply.decomposition import parafac2_aoadmm

    model = parafac2_aoadmm(list(x), rank, non_negative=True, n_iter_max=2000, random_state=seed)
    return model.to_tensor(), model[1][2]


@pytest.mark.parametrize(
    ("name", "peer", "starts"), [("TensorLy", tensorly, STARTS), ("MatCoupLy", matcouply, 1)]
)
def test_fits(note, name, peer, starts):
    """The peer is timed on ``starts`` of its ten."""

    def rows():
        for rank in range(2, 6):
            x = datasets.chromatograms(shape=(40, 60, 150), compounds=rank, rng=FIRST_SEED + rank)
            options = {"nonnegative": peer is matcouply, "rng": 0}
            runs = [timed(gpucorcon.parafac2, x, rank, **options) for _ in range(2)]
            model, ours = min(runs, key=lambda run: run[1])
            fits, seconds = zip(*(timed(peer, x.data, rank, n) for n in range(starts)), strict=True)
            losses, theirs = [((x.data - fit[0]) ** 2).sum() for fit in fits], np.mean(seconds)
            spectra = fits[np.argmin(losses)][1]
            explained = 100 * (1 - min(losses) / (x.data**2).sum())
            near = [f"{matched(f, x.factors[2])[1]:.5f}" for f in (model.factors[2], spectra)]
            yield [
                rank,
                duration(ours),
                duration(STARTS * theirs),
                times(STARTS * theirs / ours),
                f"{model.explained:.5f} / {explained:.5f}",
                " / ".join(near),
            ]

    header = ["Rank", "gpucorcon", f"{name}, ten starts", "Gain", "Explained %, ours / theirs"]
    note(f"drift-{name.lower()}", [*header, "Lowest congruence with the true spectra"], rows)


def interval(seed):
    """Simulated runs, with the standard deviation of their noise."""
    rng = np.random.default_rng(seed)
    x = datasets.chromatograms(
        shape=(int(rng.integers(8, 25)), 80, int(rng.integers(30, 80))),
        compounds=1 + seed % 7,
        drift=rng.uniform(0, 2),
        noise=10 ** rng.uniform(-3, -2),
        weakest=10 ** rng.uniform(-1.7, 0),
        absent=rng.choice([0, 0.2]),
        baseline=bool(rng.integers(2)),
        rng=rng,
    )
    return x, (x.data - np.einsum("ir,ijr,kr->ijk", *x.factors)).std()


def outcome(seed, nonnegative):
    """How far the rank is off, whether it is plausible, and the errors of the clear areas.

    The second row of errors is after each compound's calibration, by its median ratio.
    """
    (x, noise), compounds = interval(seed), 1 + seed % 7
    areas, _, spectra = x.factors
    found = gpucorcon.select_rank(x, varying=1, nonnegative=nonnegative, rng=seed)
    rank, errors = spectra.shape[1], np.zeros((2, 0))
    if found.rank >= rank:
        scores = found.model.scores[:, matched(found.model.factors[2], spectra)[0]]
        clear = areas > CLEAR * noise * np.sqrt(x.data[0].size)
        clear[:, compounds:] = False
        ratios = np.ma.array(scores / np.where(clear, areas, 1), mask=~clear)
        calibrated = ratios / np.ma.median(ratios, axis=0)
        errors = abs(np.array([ratios.data[clear], calibrated.data[clear]]) - 1)
    return found.rank - rank, rank in found.plausible, errors


def simulated_row(seeds, nonnegative):
    off, plausible, errors = zip(*(outcome(seed, nonnegative) for seed in seeds), strict=True)
    off, errors = np.array(off), np.concatenate(errors, axis=1)
    return [
        "non-negative" if nonnegative else "unconstrained",
        len(off),
        f"{100 * np.mean(off == 0):.1f} %",
        int((off < 0).sum()),
        int((off > 0).sum()),
        f"{100 * np.mean(plausible):.1f} %",
        *(f"{100 * np.mean(row <= 0.03):.1f} % of {len(row):,}" for row in errors),
        f"{100 * np.median(errors[0]):.2f} %",
    ]


def test_simulated(note):
    seeds = range(FIRST_SEED, FIRST_SEED + INTERVALS)
    header = ["Model", "Intervals", "Rank right", "Too low", "Too high", "Plausible"]
    header += ["Clear areas within 3 %", "Once calibrated", "Median error, uncalibrated"]
    note("drift-simulated", header, lambda: (simulated_row(seeds, flag) for flag in (False, True)))


def test_real(note, data):
    def rows():
        cases = {Path(name).name: np.load(data / f"{name}.npz") for name in REAL}
        screen = np.load(data / "hplc_screen.npz")
        for (start, end), rank in LABELLED.items():
            inside = (screen["time"] >= start) & (screen["time"] <= end)
            cases[f"hplc_screen, {start} to {end} min"] = {
                "x": screen["x"][:, inside],
                "rank": rank,
            }
        for name, case in cases.items():
            row = [name, int(case["rank"])]
            for flag in (False, True):
                found = gpucorcon.select_rank(case["x"], varying=1, nonnegative=flag, rng=0)
                low, high = found.plausible[0], found.plausible[-1]
                row.append(f"{found.rank} ({found.confidence:.2f}; {low} to {high})")
            yield row

    header = ["Tensor", "Known rank", "Found (confidence; plausible)", "The same, non-negative"]
    note("drift-real", header, rows)


def on_every_core(arguments):
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    return subprocess.check_output([sys.executable, *arguments], env=environment)


def test_command(note, data, tmp_path):
    def rows():
        line = ["peaks", data / "hplc_screen.npz", "--out", tmp_path, "--seed", "0", "--json"]
        printed, seconds = timed(on_every_core, ["-m", "gpucorcon", *line])
        found = json.loads(printed)["intervals"]
        yield [len(found), sum(one["peaks"] for one in found), duration(seconds), "60 s"]

    note("drift-command", ["Intervals", "Peaks", "Time, on every core", "Target"], rows)


def test_many(note):
    """The 200 are the 20, ten times over."""

    def rows():
        for count in (20, 200):
            printed = on_every_core(["-c", MANY, str(count)])
            seconds, megabytes = map(float, printed.split())
            yield [count, duration(seconds), f"{megabytes:.0f} MB"]

    note("drift-many", ["Intervals of 8×40×20", "Time, on every core", "The caller's memory"], rows)

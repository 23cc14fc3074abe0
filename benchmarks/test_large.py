"""Tensors on disk and sparse tensors, on one core. Needs 9 GB of free disk."""

from . import jobs
from .report import duration

HEADER = ["Work", "Measured", "Accuracy", "Target"]


def test_out_of_core(note, tmp_path):
    def measure():
        found = {}
        for side in (464, 1000):
            path = tmp_path / "planted.npy"
            try:
                jobs.write_planted(path, (side,) * 3, 5)
                found[side] = run = jobs.apart(jobs.large_rank, str(path), memory=2 * 10**9)
            finally:
                path.unlink()
            plain = run["reads"] * run["pass"]
            yield [
                f"`select_rank`, {8e-9 * side**3:.1f} GB .npy, memory capped at 2 GB",
                (
                    f"{duration(run['seconds'])}, {run['reads']:g} reads:"
                    f" **{run['seconds'] / plain:.1f}x** as many plain passes ({duration(plain)})"
                ),
                f"rank {run['rank']}; planted 5",
                "6 reads, at most 2x" * (side == 1000),
            ]
        yield [
            "ten times the dense entries",
            f"**{found[1000]['seconds'] / found[464]['seconds']:.1f}x** the time",
            "",
            "at most 12x",
        ]

    note("large", HEADER, measure)


def test_sparse(note):
    def fits(run):
        return "explained % at ranks 3 / 6 / 10: " + " / ".join(
            f"{run['explained'][r - 1]:.3f}" for r in (3, 6, 10)
        )

    def measure():
        small, ours = (jobs.apart(jobs.sparse_rank, entries) for entries in (150_000, 1_500_000))
        peer = jobs.apart(jobs.sparse_pyttb)
        yield [
            "`select_rank` to rank 10, 15000x15000x10000, 1.5 million entries",
            f"{duration(ours['seconds'])}, {ours['MB']:.0f} MB",
            f"rank {ours['rank']}; planted 6; {fits(ours)}",
            "2000 MB",
        ]
        yield [
            "pyttb `cp_als`, ranks 1-10, ten times the time of one start",
            (
                f"{duration(10 * peer['seconds'])}:"
                f" **{10 * peer['seconds'] / ours['seconds']:.0f}x** ours"
            ),
            fits(peer),
            "5x",
        ]
        yield [
            "ten times the sparse entries",
            f"**{ours['seconds'] / small['seconds']:.1f}x** the time",
            "",
            "at most 12x",
        ]

    note("large", HEADER, measure)

"""Tensors on disk, sparse tensors and a high rank, on one core. Needs 9 GB of free disk."""

from . import jobs
from .report import duration, times

HEADER = ["Work", "Measured", "Accuracy"]


def test_out_of_core(note, tmp_path):
    def measure():
        for side in (464, 1000):
            path = tmp_path / "planted.npy"
            try:
                jobs.write_planted(path, (side,) * 3, 5)
                run = jobs.apart(jobs.large_rank, str(path), memory=2 * 10**9)
            finally:
                path.unlink()
            yield [
                f"`select_rank`, {8e-9 * side**3:.1f} GB .npy, memory capped at 2 GB",
                f"{duration(run['seconds'])}, {run['reads']:g} reads;"
                f" one plain pass takes {duration(run['pass'])}",
                f"rank {run['rank']}; planted 5",
            ]

    note("large", HEADER, measure)


def test_sparse(note):
    def fits(run):
        values = " / ".join(f"{run['explained'][r - 1]:.3f}" for r in (3, 6, 10))
        return f"explained % at ranks 3 / 6 / 10: {values}"

    def measure():
        ours, peer = jobs.apart(jobs.sparse_rank), jobs.apart(jobs.sparse_pyttb)
        theirs = 10 * peer["seconds"]
        yield [
            "`select_rank` to rank 10, sparse 15000x15000x10000, 1.5 million entries",
            f"{duration(ours['seconds'])}, {ours['MB']:.0f} MB",
            f"rank {ours['rank']}; planted 6; {fits(ours)}",
        ]
        yield [
            "pyttb `cp_als`, ranks 1-10, ten times the time of one start",
            f"{duration(theirs)}: {times(theirs / ours['seconds'])} ours",
            fits(peer),
        ]

    note("large", HEADER, measure)


def test_scans_against_one_fit(note):
    def measure():
        for work, job in (
            ("300x150x600, non-negative", jobs.high_rank),
            ("sparse 200x150x100x80x50, 200,000 entries", jobs.five_way),
        ):
            run = jobs.apart(job)
            scan, fit = run["scan"], run["fit"]
            yield [
                f"`select_rank` and one `parafac`, {work}",
                f"{duration(scan)} and {duration(fit)}: {times(scan / fit)}",
                f"rank {run['rank']}; planted {run['planted']}",
            ]

    note("large", HEADER, measure)

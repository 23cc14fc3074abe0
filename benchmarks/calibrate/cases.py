"""The cases that the rule is fitted to, each scanned once and then kept in a folder."""

import csv
import json
import os
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpucorcon.cp.plan import Plan
from gpucorcon.cp.search import Search
from gpucorcon.cp.specification import Specification
from gpucorcon.ranks import rule
from gpucorcon.ranks.scan import Scan

from .. import simulator

SEEDS = range(14)
"""Of each simulated family."""
_REAL_SEED = 100
_PAST, _FEWEST, _MOST = 4, 8, 36  # ranks: after the known one, and in all


class Real(NamedTuple):
    name: str
    source: str
    by_design: bool
    x: np.ndarray
    rank: int
    nonnegative: bool


class Scanned(NamedTuple):
    source: str
    """That of a real tensor, or the family of a simulated one."""
    rank: int
    measures: list[rule.Measures]
    finished: bool


def real_tensors():
    """Those listed in ``ranks.csv`` in ``GPUCORCON_DATA``, if there is one."""
    listing = Path(os.environ.get("GPUCORCON_DATA", ""), "ranks.csv")
    for row in csv.DictReader(listing.read_text().splitlines() if listing.exists() else []):
        with np.load(listing.parent / row["file"]) as file:
            arrays = file["x"], int(file["rank"]), bool(file["nonnegative"])
        yield Real(Path(row["file"]).stem, row["source"], row["known_from"] == "design", *arrays)


def real(folder):
    return [_scanned(folder, case.source, case, _REAL_SEED) for case in real_tensors()]


def simulated(folder):
    """Noise alone is left out, since no weight decides whether there is anything else."""
    keys = [(family, s) for s in SEEDS for family in simulator.FAMILIES if family != "noise alone"]
    return [_scanned(folder, family, simulator.case(family, seed), seed) for family, seed in keys]


def _scanned(folder, source, case, seed):
    """A scan to some ranks past the known one, and on as far as the weights in use take it."""
    path = folder / f"{source} {zlib.crc32(case.x.astype(np.float32).tobytes()):08x}.json"
    if not path.exists():
        problem = Specification.of(case.x, nonnegative=case.nonnegative).open(
            "numpy", 0, None, None
        )
        scan = Scan(Search(problem[1], Plan(), seed), "rank", 0)
        while scan.extensible and (
            len(scan.ranks) < max(_FEWEST, case.rank + _PAST)
            or (len(scan.ranks) < _MOST and rule.chances(scan.measures(), np.inf, False)[1])
        ):
            scan.extend()
        path.write_text(json.dumps([[item._asdict() for item in scan.measures()], scan.finished]))
    measures, finished = json.loads(path.read_text())
    return Scanned(source, case.rank, [rule.Measures(**item) for item in measures], finished)

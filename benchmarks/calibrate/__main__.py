"""Refit the rule's weights from seeded simulations: ``python -m benchmarks.calibrate``."""

import argparse
import json
from pathlib import Path

import numpy as np

from gpucorcon.ranks import rule

from .. import simulator
from . import cases, fitting, manual

WEIGHTS = Path(rule.__file__).with_name("weights.json")


def accuracy(scans, weights):
    return np.mean([fitting.replayed(scan, weights).argmax() == scan.rank for scan in scans])


def left_out(scans, blurred):
    """Each family's accuracy, before split halves, with weights fitted to the others."""
    found = []
    for family in simulator.FAMILIES:
        others = ([scan for scan in some if scan.family != family] for some in (scans, blurred))
        weights = fitting.scan_weights(*others)
        found.append(accuracy([scan for scan in scans if scan.family == family], weights))
        print(f"{family:32} {100 * found[-1]:5.1f} %", flush=True)
    print(f"{'mean':32} {100 * np.mean(found):5.1f} %")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cache", type=Path, default=Path("build/calibrate"), help="empty it if the fits change")
    add("--leave-out", action="store_true", help="also test each family left out of the fitting")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    scans = [cases.scanned(arguments.cache, *key) for key in cases.seeds()]
    blurred = cases.blurred(arguments.cache)
    weights = fitting.scan_weights(scans, blurred)
    contests = (cases.contest(arguments.cache, s, fitting.replayed(s, weights)) for s in scans)
    weights["halves"] = fitting.halves_weights([contest for contest in contests if contest])
    WEIGHTS.write_text(json.dumps(weights, indent=2) + "\n")
    manual.write(weights)
    print(f"Wrote {WEIGHTS} and {manual.PAGE} from {len(scans) + len(blurred)} tensors.")
    if arguments.leave_out:
        left_out(scans, blurred)


if __name__ == "__main__":
    main()

"""Refit the rule's weights: ``python -m benchmarks.calibrate``. It needs ``GPUCORCON_DATA``."""

import argparse
import json
from pathlib import Path

from gpucorcon.ranks import rule

from . import cases, fitting, manual

WEIGHTS = Path(rule.__file__).with_name("weights.json")
LEFT_OUT = Path(__file__).with_name("left_out.json")
"""For each real source, the weights fitted without it, by which the benchmarks score it."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cache", type=Path, default=Path("build/calibrate"), help="empty it if the fits change")
    folder = parser.parse_args().cache
    folder.mkdir(parents=True, exist_ok=True)
    if not (real := cases.real(folder)):
        parser.error("GPUCORCON_DATA must name a folder that holds ranks.csv")
    simulated = cases.simulated(folder)
    weights = fitting.fit(simulated, real)
    WEIGHTS.write_text(json.dumps(weights, indent=2) + "\n")
    manual.write(weights)
    left_out = {
        source: fitting.fit(simulated, [case for case in real if case.source != source])
        for source in sorted({case.source for case in real})
    }
    LEFT_OUT.write_text(json.dumps(left_out) + "\n")
    print(f"Wrote {WEIGHTS}, {LEFT_OUT} and {manual.PAGE}.")


if __name__ == "__main__":
    main()

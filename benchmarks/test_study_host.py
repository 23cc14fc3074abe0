"""The work of a study that does not grow with its samples, which a GPU has to wait for."""

import timeit

import numpy as np
from threadpoolctl import threadpool_limits

import gpucorcon

from . import inputs, report

OPTIONS = {"rng": 0, "backend": "numpy"}


def test_fixed_costs(note):
    x = inputs.tensor("sugar")

    def timed(call, **options):
        def run():
            return call(x, 3, **options, **OPTIONS)

        with threadpool_limits(1):
            return run(), min(timeit.repeat(run, number=1, repeat=7))

    def measure():
        model, unit = timed(gpucorcon.parafac)
        one, first = timed(gpucorcon.study, ratios=0.5, methods="orthonormal", samples=1)
        tucker, cells = timed(gpucorcon.study, methods="tucker")
        medians = ", ".join(f"{np.median(cell.scores):.3f}" for cell in tucker.cells)
        for work, seconds, target, scores in (
            ("`parafac`", unit, "", f"{gpucorcon.corcondia(x, model):.3f}"),
            ("a study of one sample", first, 2, f"{one.baseline[2].score:.3f} uncompressed"),
            ("its four Tucker cells", cells - first, 6, medians),
        ):
            yield [work, report.duration(seconds), f"{seconds / unit:.1f}", target, scores]

    note("study_host", ["Sugar, rank 3", "Time", "In fits", "Target", "Scores"], measure)

"""``gpucorcon predict``."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from .. import options
from ..eem import peaks
from ..labels import LabeledTensor, shape_text
from ..models import gate, prediction, tables
from ..models.model import CPModel
from ..preparation.repeat import axes_at, describe
from ..reporting.text import number, printable, table
from . import common, corrections, modelling, preparation


def run(args: Namespace) -> None:
    model = CPModel.load(args.model)
    common.reserve(args, [args.csv])
    if args.sample_mode is not None:
        chosen = options.mode(args.sample_mode, model.axes, "sample_mode")
        model = replace(model, sample_mode=chosen)
    mode = peaks.sample_mode(model) if args.fmax else model.sample_mode
    # A sample that cannot be corrected must go first; otherwise the model tells the samples' mode.
    early, late = (args.exclude, None) if corrections.asked(args) else (None, args.exclude)
    read = preparation.corrected(args, early)
    x = preparation.without_samples(model.prepare(read, mode), late, mode)
    weights = args.entry_weights and _entry_weights(args.entry_weights, read, x, mode)
    scores, explained, axis = prediction.predict(model, x, mode, weights, explain=True)
    word = "Fmax" if args.fmax else "score"
    values = peaks.at_peaks(model, scores, x) if args.fmax else scores
    columns, labels = tables.by_component(values, word), axis.labels(len(values))

    name = printable(axis.title)
    rows = [
        {name: printable(label)}
        | {title: f"{column[n]:.5g}".replace("nan", "-") for title, column in columns.items()}
        | {"explained": f"{number(explained[n], 2)}%".replace("-%", "-")}
        for n, label in enumerate(labels)
    ]
    steps = describe(x.preparation)
    text = f"Predictions for a {shape_text(x.shape)} tensor\n"
    text += f"Preparation: {'; '.join(steps) or 'none'}\n\n{table(rows, left=(name,))}"
    document = {
        "source": x.source,
        "preparation": steps,
        "samples": labels,
        "fmax" if args.fmax else "scores": values,
        "explained": explained,
    }
    with common.finishing(args, text, document) as files:
        if args.csv is not None:
            files[Path(args.csv)] = tables.labeled(axis, columns | {"explained": explained})


def _entry_weights(path: str, read: LabeledTensor, x: LabeledTensor, mode: int) -> np.ndarray:
    """The model has put the modes of what was ``read`` in its own order, and then cut them."""
    weights, steps = modelling.entry_weights(path, read), x.preparation[len(read.preparation) :]
    axes = axes_at(steps, x.axes)[0]
    if weights.ndim == len(axes):
        weights = weights.transpose(np.argsort(gate.mode_order(axes, read.axes)).tolist())
    elif weights.ndim:  # a single sample
        weights = np.expand_dims(weights, mode)
    return modelling.after(weights, steps)

"""Single PARAFAC fits."""

from . import inputs
from .report import duration, times
from .starts import DEFAULTS, ONE_START, costs, fastest_peer

FITS = [  # tensor, rank, non-negative
    ("20x15x10", 2, False),
    ("sugar", 3, False),
    ("amino", 3, False),
    ("COVID-19 serology", 4, False),
    ("Indian Pines", 5, False),
    ("5000x30x12", 5, False),
    ("12x30x5000 F", 5, False),
    ("60x60x60", 10, False),
    ("100x100x100 F", 20, False),
    ("200x200x200", 3, False),
    ("30x25x20x15", 6, False),
    ("48x37x29", 7, False),
    ("400x350x6", 4, False),
    ("16x14x12x10x8", 3, False),
    ("sugar with gaps", 3, False),
    ("sugar with gaps", 4, False),
    ("60x50x40 with gaps", 5, False),
    ("IL-2 with gaps", 3, False),
    ("kinetic with gaps", 3, False),
    ("sugar", 4, True),
    ("amino", 3, True),
    ("sugar with gaps", 4, True),
]
HEADER = ["Tensor and rank", "One start", "The fastest peer's", "Gain"]
HEADER += ["Our defaults", "A peer, as reliable", "Gain"]


def shown(cost):
    return f"{duration(cost.seconds)} ({cost.equal}/{cost.runs})"


def test_fits(note):
    def rows():
        for name, rank, nonnegative in FITS:
            found = costs(inputs.tensor(name, rank), rank, nonnegative)
            quick, sure = (fastest_peer(found, m) for m in ("seconds", "reliable_seconds"))
            yield [
                f"{name}, rank {rank}" + ", non-negative" * nonnegative,
                shown(found[ONE_START]),
                f"{quick}: {shown(found[quick])}",
                times(found[quick].seconds / found[ONE_START].seconds),
                shown(found[DEFAULTS]),
                f"{sure} × {found[sure].starts}: {duration(found[sure].reliable_seconds)}",
                times(found[sure].reliable_seconds / found[DEFAULTS].seconds),
            ]

    note("fits", HEADER, rows)

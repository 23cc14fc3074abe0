"""``load`` of an event log, against reading it with pandas and counting with a group-by."""

import os
import time

import numpy as np
import pandas as pd
import pytest

from gpucorcon import load

from .report import duration

HEADER = ["Log", "`load`", "`read_csv` and `groupby`", "Ratio", "Accuracy"]
ROWS = int(os.environ.get("GPUCORCON_LOG_ROWS", 10_000_000))
MODES = ["sender", "receiver", "time"]


def write(path, people, stamps):
    """Messages among people of very unequal activity, over 100 days."""
    import pyarrow as pa
    from pyarrow import csv

    rng = np.random.default_rng(0)
    ends = (len(people) * rng.random((2, ROWS)) ** 3).astype(int)
    seconds = np.sort(rng.integers(0, 100 * 86400, ROWS))
    when = np.datetime64("2024-01-01T00:00:00") + seconds if stamps else seconds // 86400
    table = pa.table([*(pa.array(people).take(end) for end in ends), when], names=MODES)
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))


def with_pandas(path, stamps):
    frame = pd.read_csv(path)
    if stamps:
        frame["time"] = pd.to_datetime(frame["time"], format="ISO8601").dt.floor("D")
    return frame.groupby(MODES).size()


def timed(call):
    start = time.process_time()
    return call(), time.process_time() - start


@pytest.mark.parametrize("stamps", [True, False], ids=["names", "numbers"])
def test_log(note, tmp_path, stamps):
    path = tmp_path / "log.csv"
    write(path, [f"user{n}" for n in range(5000)] if stamps else np.arange(5000), stamps)
    work = "names and time stamps, binned by day" if stamps else "numbers only"

    def compare():
        x, seconds = timed(lambda: load(path, count=True, period="day" if stamps else None))
        counts, peer_seconds = timed(lambda: with_pandas(path, stamps))
        places = [
            pd.Index(axis.values).get_indexer(level)[codes]
            for axis, level, codes in zip(
                x.axes, counts.index.levels, counts.index.codes, strict=True
            )
        ]
        order = np.argsort(np.ravel_multi_index(places, x.shape))
        assert np.array_equal(np.take(places, order, axis=1), x.data.coords)
        assert np.array_equal(counts.to_numpy()[order], x.data.data)
        yield [
            f"{ROWS:,} rows, {work}",
            duration(seconds),
            duration(peer_seconds),
            f"**{seconds / peer_seconds:.1f}x** the time",
            "every count exact",
        ]

    note("logs", HEADER, compare)

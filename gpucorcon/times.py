"""Dates and times among labels: their formats, and the periods that they fall in."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np

PERIODS = {
    "second": "s",
    "minute": "m",
    "hour": "h",
    "day": "D",
    "week": "D",
    "month": "M",
    "year": "Y",
}
ISO = "ISO8601"

_ISO = re.compile(r"(1[789]|2[01])\d\d-(0[1-9]|1[0-2])(-\d\d([T ]\d.*)?)?")
_YEAR = re.compile(r"(?<!\d)(1[789]|2[01])\d\d(?!\d)")
_OFFSET = re.compile(r" ?(Z|[-+]\d\d(:?\d\d)?)$")
_ZONE = re.compile(r":\d\d(\.\d+)?" + _OFFSET.pattern)
_CLOCK = re.compile(r"(?i)(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?")
_DAYS = [
    mark.join(order)
    for mark in "/.- "
    for month in ("%m", "%b", "%B")
    for order in (("%Y", month, "%d"), ("%d", month, "%Y"), (month, "%d", "%Y"))
    if (mark, month) != (" ", "%m")
] + ["%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y"]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]


def formats(cell: str, given: str | None) -> list[str]:
    """The formats in which a cell is a date: the one given if it fits, or else the usual ones."""
    if given and _fits(cell, given):
        return [given]
    if _ISO.fullmatch(cell):
        return [ISO]
    if not _YEAR.search(cell):
        return []
    days = [day for day in _DAYS if _fits(re.sub(r" \d\d?:.*", "", cell), day)]
    return [day + clock for day in days for clock in _CLOCKS if _fits(cell, day + clock)]


def _fits(cell: str, form: str) -> bool:
    try:
        datetime.strptime(cell, form)
    except (ValueError, re.error):
        return False
    return True


def parse(cells: Sequence[str] | np.ndarray, form: str) -> np.ndarray:
    """The times in these cells, in UTC where they have an offset. NaT where one does not fit."""
    import pandas as pd

    texts = np.asarray(cells, dtype=object)
    found = pd.DatetimeIndex(pd.to_datetime(texts, format=form, utc=True, errors="coerce"))
    times = found.tz_localize(None).to_numpy("datetime64[us]", copy=True)
    # pandas reads these two words in any format.
    recent = np.flatnonzero(times > np.datetime64("now") - np.timedelta64(2, "D"))
    times[recent[np.isin(texts[recent], ("now", "today"))]] = np.datetime64("NaT")
    return times


def zone(cell: str) -> str | None:
    """The zone of the times that `parse` gives for such cells."""
    return "UTC" if _ZONE.search(cell) else None


def readings(cells: Sequence[str], given: str | None) -> dict[str, np.ndarray]:
    """The formats that fit the most cells, each with its times."""
    forms = dict.fromkeys(form for cell in (cells[0], cells[-1]) for form in formats(cell, given))
    found = {form: parse(cells, form) for form in forms}
    fewest = min((np.isnat(times).sum() for times in found.values()), default=0)
    return {form: times for form, times in found.items() if np.isnat(times).sum() == fewest}


def spelled(cells: Sequence[str], known: np.ndarray, unit: str) -> np.ndarray | None:
    """The times that text spells, in the one format that gives most of these ``known`` ones.

    ``unit`` is their zone. Unless that is UTC, they are on the clock that the text shows.
    """
    if unit != "UTC":
        cells = [_OFFSET.sub("", cell) if zone(cell) else cell for cell in cells]
    found = {d.tobytes(): d for d in readings(cells, None).values() if not np.isnat(d).any()}
    hits = [np.isin(dates, known).sum() for dates in found.values()]
    if not hits or hits.count(max(hits)) > 1:
        return None
    return list(found.values())[np.argmax(hits)]


def durations(cells: Sequence[str]) -> np.ndarray | None:
    """The seconds in text such as ``0 days 03:00:00``, if every cell is of that form."""
    import pandas as pd

    seconds = pd.to_timedelta(list(cells), errors="coerce").total_seconds().to_numpy(float)
    return seconds if all(" days " in cell for cell in cells) else None


def seconds_of_day(cells: Sequence[str]) -> np.ndarray | None:
    """Times such as 9:30 or 2:15 PM, if every cell is one."""
    seconds = []
    for cell in cells:
        if not (match := _CLOCK.fullmatch(cell)):
            return None
        hour, minute, second, half = match.groups("")
        hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
        seconds.append(3600 * hours + 60 * int(minute) + float(second or 0))
    return np.array(seconds)


def floor(times: np.ndarray, period: str) -> np.ndarray:
    """The start of each time's period. Weeks start on Monday."""
    starts = times.astype(f"datetime64[{PERIODS[period]}]")
    return starts - (starts.view(np.int64) + 3) % 7 if period == "week" else starts


def plainest(times: np.ndarray) -> np.ndarray:
    """The same times as days, minutes or seconds, if that loses nothing."""
    coarser = (times.astype(f"datetime64[{unit}]") for unit in ("D", "m", "s", "ms", "us"))
    return next((found for found in coarser if (found == times).all()), times)

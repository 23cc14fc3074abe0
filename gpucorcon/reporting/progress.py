"""Showing how far a long job has come."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, if that is a terminal and the work takes over a second."""
    layout = "{percentage:3.0f}% |{bar}| {elapsed} gone, {remaining} left"
    with tqdm(delay=1, leave=False, disable=None, bar_format=layout, total=1) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance

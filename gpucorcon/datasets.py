"""Tensors to try the library on: synthetic ones, and real ones that are fetched once."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gpucorcon import options
from gpucorcon.errors import BackendError, InputError
from gpucorcon.files import load
from gpucorcon.labels import Axis, LabeledTensor

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = [
    "PlantedTensor",
    "amino",
    "bread",
    "chromatograms",
    "fluorescence",
    "lakes",
    "messages",
    "sugar",
]

_URL = (
    "https://raw.githubusercontent.com/andrewssobral/nway/a6dc5b3970ef395c03fc7e6dc1ea2fc105185b86/"
)
_SHA256 = {
    "brod.mat": "7ba9f57a2ee3e897326d5cf57ce35a29802cda0eee4dac1581e4695d917a8bd6",
    "claus.mat": "383f0475e608c6628f63e52da8db7711dd33dd00cc4ace100b09a1ffa8a63aae",
    "sugar.mat": "8445792bb6fdd329990f3b0658cca3939686b604b3315a1b14c2af01a7a90436",
}
_EEM = (("sample", ""), ("emission", "nm"), ("excitation", "nm"))


@dataclass(frozen=True, eq=False)
class PlantedTensor(LabeledTensor):
    """A synthetic tensor with its true ``factors``: one matrix a mode, one column a component."""

    factors: tuple[np.ndarray, ...] = field(kw_only=True, repr=False)


def fluorescence(
    *,
    shape: tuple[int, int, int] = (120, 60, 12),
    rank: int = 3,
    noise: float = 0.05,
    rng: int | np.random.Generator | None = 0,
) -> PlantedTensor:
    """Simulate mixtures of `rank` fluorophores, as sample x emission x excitation.

    The noise has mean zero, and a standard deviation of `noise` times the root mean square of the
    signal. It is gamma-distributed, and no larger than the signal where that is faint, so that no
    entry is negative; clipping would instead add a baseline, which is one more component.

    Parameters
    ----------
    shape
        The numbers of samples, emission wavelengths and excitation wavelengths.
    rank
        The number of fluorophores.
    noise
        The size of the noise, as a fraction of the signal.
    rng
        A seed or a generator.

    Returns
    -------
    PlantedTensor
        The tensor with its axes, and the true loadings in ``.factors``.

    Examples
    --------
    >>> x = fluorescence(noise=0)
    >>> x.shape, x.axes[1].title
    ((120, 60, 12), 'emission (nm)')
    >>> np.allclose(x, np.einsum("ir,jr,kr->ijk", *x.factors))
    True
    """
    _check(shape, noise)
    options.whole(rank, "rank")
    generator = np.random.default_rng(rng)
    factors = (
        generator.gamma(2.0, 0.5, (shape[0], rank)),
        _bands(shape[1], rank, generator),
        _bands(shape[2], rank, generator),
    )
    data = np.einsum("ir,jr,kr->ijk", *factors, optimize=True, order="C")
    if noise > 0:
        variance = noise**2 * np.mean(data**2)
        steadiness = np.maximum(data**2 / variance, 1.0)  # the gamma distribution's shape
        data = generator.gamma(steadiness, data / steadiness)
    scales = (None, np.linspace(350.0, 586.0, shape[1]), np.linspace(230.0, 340.0, shape[2]))
    axes = tuple(Axis(name, scale, unit) for (name, unit), scale in zip(_EEM, scales, strict=True))
    return PlantedTensor(data, axes, "synthetic fluorescence", factors=factors)


def lakes() -> LabeledTensor:
    """A simulated survey as an instrument records it: 41x61x21, sample x emission x excitation.

    A blank and 40 named samples hold three fluorophores, under Rayleigh and Raman scatter that
    varies between samples. ``lake17`` is contaminated with a fourth.

    Returns
    -------
    LabeledTensor
        The same on every call.

    Examples
    --------
    >>> lakes().axes[0].values[:2].tolist()
    ['blank', 'lake01']
    """
    generator = np.random.default_rng(0)
    emission, excitation = np.arange(280.0, 585, 5), np.arange(240.0, 441, 10)

    def band(wavelengths: np.ndarray, centre: object, width: object) -> np.ndarray:
        return np.exp(-0.5 * ((wavelengths[:, None] - np.array(centre)) / np.array(width)) ** 2)

    amounts = generator.gamma(4.0, 0.25, (41, 4)) * [1.0, 0.8, 0.6, 0.0]
    amounts[0], amounts[17, 3] = 0.0, 1.5
    emitted = band(emission, [480, 415, 345, 440], [34, 28, 20, 18])
    absorbed = band(excitation, [345, 305, 275, 350], [26, 20, 12, 14])
    absorbed += band(excitation, [255, 245, 230, 250], 20) * [1.3, 0.8, 0.5, 0.1]
    raman = 1e7 / (1e7 / excitation - 3400)
    rayleigh = 6 * band(emission, excitation, 3.5) + 2 * band(emission, 2 * excitation, 3.5)
    data = np.einsum("ir,jr,kr->ijk", amounts, emitted, absorbed) + 0.6 * band(emission, raman, 3)
    data += generator.uniform(0.5, 1.5, (41, 1, 1)) * rayleigh
    noise = generator.normal(0, 0.01, data.shape)
    noise[0] /= 10  # a blank is averaged over many scans
    names = np.array(["blank", *(f"lake{n:02}" for n in range(1, 41))])
    scales = zip(_EEM, (names, emission, excitation), strict=True)
    axes = tuple(Axis(name, scale, unit) for (name, unit), scale in scales)
    return LabeledTensor(data + noise, axes, "simulated lakes")


def chromatograms(
    *,
    shape: tuple[int, int, int] = (20, 60, 40),
    compounds: int | Sequence[int] = 3,
    drift: float = 1.0,
    noise: float = 0.005,
    weakest: float = 1.0,
    absent: float = 0.0,
    baseline: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> PlantedTensor:
    """Simulate GC-MS runs whose peaks overlap and drift, as run x time x mass.

    The peaks tail, and lie about 0.7 of their width at half height apart. Each drifts about 2 %
    more or less than its run does, so PARAFAC2 is not quite exact. The spectra share fragments.

    Parameters
    ----------
    shape
        The numbers of runs, scans and masses.
    compounds
        How many compounds elute together. Several numbers give that many groups, in turn.
    drift
        The most that a run comes early or late, in peak widths.
    noise
        Its standard deviation, as a fraction of the strongest compound's highest reading.
    weakest
        The usual area of the weakest compound, as a fraction of the strongest's.
    absent
        The chance that a run lacks a compound.
    baseline
        Whether to add a rising baseline, as the last component.
    rng
        A seed or a generator.

    Returns
    -------
    PlantedTensor
        Its ``factors`` are the areas (run, component), the profiles (run, scan, component) and the
        spectra (mass, component). Each profile and each spectrum sums to 1.

    Examples
    --------
    >>> x = chromatograms(noise=0)
    >>> np.allclose(x, np.einsum("ir,ijr,kr->ijk", *x.factors))
    True
    """
    _check(shape, noise)
    groups = [options.whole(n, "compounds") for n in options.several(compounds, "compounds")]
    if not (0 <= drift < np.inf and 0 < weakest <= 1 and 0 <= absent < 1):
        raise InputError("drift must be 0 or more, and weakest and absent between 0 and 1")
    generator, (runs, scans, masses), count = np.random.default_rng(rng), shape, sum(groups)
    # Times are in standard deviations of a peak until they become the axis.
    margin, group = 4 + 2.355 * drift, np.repeat(np.arange(len(groups)), groups)
    apexes = margin + 1.6 * np.arange(count) + (2 * margin - 1.6) * group
    times = np.linspace(0, apexes[-1] + margin, scans)
    apexes += generator.uniform(-0.3, 0.3, count)
    shifts = 2.355 * drift * generator.uniform(-1, 1, (runs, 1, 1))
    past = times[:, None] - apexes - shifts * generator.normal(1, 0.02, (runs, 1, count))
    widths = generator.uniform(0.8, 1.1, count) * np.where(past > 0, 1.2, 1.0)
    profiles = np.exp(-0.5 * (past / widths) ** 2) + 1e-300
    sizes = 1e6 * generator.permutation(np.geomspace(1, weakest, count))
    areas = sizes * generator.gamma(4, 0.25, (runs, count))
    areas *= generator.random(areas.shape) >= absent
    spectra = generator.gamma(0.3, 1, (masses, count + 1)) + generator.gamma(0.3, 0.5, (masses, 1))
    spectra = spectra[:, : count + baseline] / spectra[:, : count + baseline].sum(axis=0)
    height = 1e6 / profiles.sum(axis=1).mean()
    if baseline:
        ramp = np.broadcast_to(np.linspace(0.7, 1.3, scans)[:, None], (runs, scans, 1))
        profiles = np.concatenate([profiles, ramp], axis=2)
        areas = np.c_[areas, height * scans * generator.uniform(0.03, 0.1, runs)]
    profiles /= profiles.sum(axis=1, keepdims=True)
    data = (profiles * areas[:, None]) @ spectra.T
    data += generator.normal(0, noise * height * spectra[:, sizes.argmax()].max(), shape)
    axes = (
        Axis("run", np.array([f"run{n:02}" for n in range(1, runs + 1)])),
        Axis("time", np.round(5 + 0.005 * np.arange(scans), 3), "min"),
        Axis("mass", np.arange(40, 40 + masses), "m/z"),
    )
    return PlantedTensor(data, axes, "simulated runs", factors=(areas, profiles, spectra))


def messages() -> DataFrame:
    """A simulated log of a firm's messages over four weeks, with a row for each.

    Four teams of twelve write among themselves on weekdays. In the third week, sales also writes to
    support. That makes five components, and some people are far busier than others.

    Returns
    -------
    pandas.DataFrame
        With the columns ``sender``, ``receiver`` and ``time``. The same on every call.

    Examples
    --------
    >>> messages().columns.tolist()
    ['sender', 'receiver', 'time']
    """
    from pandas import DataFrame

    generator, teams = np.random.default_rng(0), ("design", "finance", "sales", "support")
    people = np.array([[f"{team}-{n:02}" for n in range(1, 13)] for team in teams])
    weekdays = np.flatnonzero(np.arange(28) % 7 < 5)
    flows = [(team, team, weekdays, 2400 - 300 * team) for team in range(4)]
    parts = []
    for source, target, days, count in (*flows, (2, 3, weekdays[10:15], 900)):
        busy = {n: generator.dirichlet(np.full(12, 1.5)) for n in (source, target)}
        pair = [generator.choice(people[n], count, p=busy[n]) for n in (source, target)]
        minutes = 1440 * generator.choice(days, count) + generator.integers(480, 1080, count)
        parts.append((*pair, np.datetime64("2024-01-01T00:00:00") + 60 * minutes))
    columns = map(np.concatenate, zip(*parts, strict=True))
    log = DataFrame(dict(zip(("sender", "receiver", "time"), columns, strict=True)))
    return log.sort_values("time", kind="stable", ignore_index=True)


def sugar(*, complete: bool = True) -> LabeledTensor:
    """Fluorescence of 268 sugar samples, as sample x emission x excitation.

    From Bro 1999, Chemom. Intell. Lab. Syst. 46:133. It is downloaded on first use.

    Parameters
    ----------
    complete
        Leave out the nine emission wavelengths that hold NaN.

    Returns
    -------
    LabeledTensor
        268x44x7, or 268x53x7 with ``complete=False``.

    Examples
    --------
    >>> sugar().shape  # doctest: +SKIP
    (268, 44, 7)
    """
    tensor = _fetch("sugar", "sugar.mat", _EEM)
    return tensor[:, 9:] if complete else tensor


def amino() -> LabeledTensor:
    """Fluorescence of five mixtures of three amino acids: 5x201x61, sample x emission x excitation.

    From Bro 1997, Chemom. Intell. Lab. Syst. 38:149. It is downloaded on first use.

    Returns
    -------
    LabeledTensor
        The tensor, with its wavelengths in nm.

    Examples
    --------
    >>> amino().axes[1].title  # doctest: +SKIP
    'emission (nm)'
    """
    return _fetch("amino", "claus.mat", _EEM)


def bread() -> LabeledTensor:
    """Sensory scores: 10x11x8, bread x attribute x judge.

    From the N-way toolbox, Andersson & Bro 2000. It is downloaded on first use.

    Returns
    -------
    LabeledTensor
        The tensor, with the names of the attributes.

    Examples
    --------
    >>> bread().shape  # doctest: +SKIP
    (10, 11, 8)
    """
    return _fetch("bread", "brod.mat", (("bread", ""), ("attribute", ""), ("judge", "")))


def _check(shape: tuple[int, int, int], noise: float) -> None:
    if np.shape(shape) != (3,) or not all(isinstance(n, int | np.integer) and n > 0 for n in shape):
        raise InputError(f"shape must be three positive integers, not {shape!r}")
    if not 0 <= noise < np.inf:
        raise InputError(f"noise must be a fraction of the signal, 0 or more, not {noise!r}")


def _bands(size: int, rank: int, generator: np.random.Generator) -> np.ndarray:
    """Overlapping spectra in order of wavelength, each with a longer tail on its red side."""
    peaks = (np.arange(rank) + generator.uniform(0.3, 0.6, rank)) / rank
    distance = np.linspace(0, 1, size)[:, None] - peaks
    widths = generator.uniform(0.35, 0.5, rank) / rank * np.where(distance > 0, 1.4, 1.0)
    return 0.02 + np.exp(-0.5 * (distance / widths) ** 2)


def _fetch(name: str, file: str, modes: tuple[tuple[str, str], ...]) -> LabeledTensor:
    tensor = load(_local_copy(file), variable="X")
    pairs = zip(modes, tensor.axes, strict=True)
    axes = tuple(Axis(mode, axis.values, unit) for (mode, unit), axis in pairs)
    return LabeledTensor(tensor.data, axes, name)


def _cache() -> str:
    try:
        from platformdirs import user_cache_dir
    except ImportError as error:
        raise BackendError(
            "finding the cache folder needs platformdirs: pip install platformdirs, or set "
            "GPUCORCON_DATA to a folder with the data"
        ) from error
    return user_cache_dir("gpucorcon")


def _local_copy(file: str) -> Path:
    """The checked file in the data folder, downloaded if it is not there."""
    folder = Path(os.environ.get("GPUCORCON_DATA") or _cache()).expanduser()
    path, url = folder / file, _URL + file
    try:
        if not path.exists():  # pooch itself would replace a file that has another checksum
            import pooch

            pooch.retrieve(url, f"sha256:{_SHA256[file]}", fname=file, path=folder)
        checksum = hashlib.sha256(path.read_bytes()).hexdigest()
    except ImportError as error:
        raise BackendError(
            f"fetching {file} needs pooch: pip install pooch, or save {url} as {path}"
        ) from error
    except (OSError, ValueError) as error:
        reason = "wrong checksum" if isinstance(error, ValueError) else type(error).__name__
        raise InputError(
            f"could not fetch {file} ({reason}); save {url} as {path}, or set GPUCORCON_DATA to a "
            "folder that has it or can be written"
        ) from error
    if checksum != _SHA256[file]:
        raise InputError(
            f"{path} is not the published {file} (wrong checksum); move it away, or set "
            "GPUCORCON_DATA to another folder"
        )
    return path

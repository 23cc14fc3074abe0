"""Tensors to try the library on: two synthetic ones, and three real ones that are fetched once."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gpucorcon.errors import BackendError, InputError
from gpucorcon.files import load
from gpucorcon.labels import Axis, LabeledTensor

__all__ = ["PlantedTensor", "amino", "bread", "fluorescence", "lakes", "sugar"]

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
    if np.shape(shape) != (3,) or not all(isinstance(n, int | np.integer) and n > 0 for n in shape):
        raise InputError(f"shape must be three positive integers, not {shape!r}")
    if not isinstance(rank, int | np.integer) or rank < 1:
        raise InputError(f"rank must be a positive integer, not {rank!r}")
    if not 0 <= noise < np.inf:
        raise InputError(f"noise must be a fraction of the signal, 0 or more, not {noise!r}")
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

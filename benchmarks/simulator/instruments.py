"""Families with the model error of real measurements, which must not count as components."""

import numpy as np
from scipy.ndimage import gaussian_filter

from . import parts
from .margins import full, margin, residual, strongest
from .parts import Case, bell, between, relative, some_rank, white, whole


def _sometimes(rng, low, high, chance=0.6):
    return between(rng, low, high) * (rng.random() < chance)


def _amounts(rng, design, rank):
    """Concentrations, samples by components."""
    if design == "standards":  # a dilution series of each compound alone
        levels = np.linspace(1, 0, rng.integers(3, 6), endpoint=False)
        return np.kron(np.eye(rank), levels[:, None])
    if design == "mixtures":
        shape = (whole(rng, max(4, rank + 2), 28), rank)
        return rng.uniform(0.1, 1, shape) * (rng.random(shape) < rng.uniform(0.5, 1.1))
    shape = (whole(rng, *((20, 80) if design == "natural" else (8, 20))), rank)
    common = rng.lognormal(0, rng.uniform(0.1, 0.7), (shape[0], 1))
    return common * rng.lognormal(0, between(rng, 0.12, 0.6), shape)


def _jitter(rng, size, samples, rank):
    """An error for each sample and compound, partly shared by a sample's compounds."""
    shared = rng.random()
    own = white(rng, (samples, 1, rank)) * rng.lognormal(-0.3, 1, rank)
    return size * (shared * white(rng, (samples, 1, 1)) + (1 - shared) * own)


def _saturated(x, strength):
    return x / (1 + strength * (abs(x) / abs(x).max()) ** 2)


def _detected(rng, x, low, high):
    """With a detector's noise, which partly grows with the signal and may be smoothed."""
    noise = white(rng, x.shape) * (abs(x) / abs(x).mean() + between(rng, 0.03, 3)) ** 0.5
    if rng.random() < 0.3:
        noise = gaussian_filter(noise, (0, rng.uniform(0.5, 1.5), 0))
    return x + relative(noise, between(rng, low, high), x)


def _spread_out(rng, count):
    """Positions from 0 to 1 that seldom coincide."""
    return (rng.permutation(count) + rng.random(count)) / count


def _closest_pair(factor):
    columns = factor / np.linalg.norm(factor, axis=0)
    return abs(np.triu(columns.T @ columns, 1)).max()


def _tempered(rng, x, factors, nonnegative):
    """The case, with its error cut up to twentyfold where it would hide the weakest component.

    Merely to discard such cases would leave few of the higher ranks and weaker components.
    Compounds that share a loading have no unique model, so there is no case with such a pair.
    """
    case = Case(x, factors, nonnegative)
    if not case.usable or max(map(_closest_pair, factors)) > 0.995:
        return None
    kept = np.clip((margin(case) / between(rng, 2.5, 40)) ** 0.5, 0.05, 1)
    return case._replace(x=kept * x + (1 - kept) * full(factors))


def _fluorescence(rng, design):
    """Sample, emission, excitation: shifts, inner filtering, scatter and minor fluorophores."""
    natural = design == "natural"
    rank = int(rng.integers(2, 7)) if natural else some_rank(rng, 5)
    minor = whole(rng, 5, 12) if natural else rng.integers(0, 3)
    count = rank + minor
    amounts = _amounts(rng, design, count if natural else rank)
    amounts = np.hstack([amounts, rng.random((len(amounts), count - amounts.shape[1]))])
    samples = len(amounts)
    em = np.linspace(280, 520 if natural else 450, whole(rng, 22, 36 if natural else 56))[:, None]
    ex = np.linspace(230, rng.uniform(310, 400), whole(rng, 7, 18))[:, None]
    peaks = 290 + (em.max() - 340) * np.append(_spread_out(rng, rank), rng.random(minor))
    widths = (12 + 0.15 * (peaks - 290)) * between(rng, 0.8, 1.4, count)
    bands = np.minimum(peaks - rng.uniform(25, 100, count), ex.max() + 10).clip(240)
    excitation = bell(ex, bands, rng.uniform(10, 30, count))
    excitation += between(rng, 0.1, 2, count) * bell(ex, rng.uniform(215, 260, count), 15)

    def emission(shift=0.0, stretch=1.0):
        return bell(em, peaks + shift, widths * stretch * np.where(em > peaks + shift, 1.3, 0.8))

    sizes = between(rng, 1, between(rng, 2, 40), count)
    falling = np.arange(1, minor + 1) ** -rng.uniform(0.2, 0.8)
    sizes[rank:] = sizes[:rank].min() * falling / between(rng, 7, 100)
    amounts = amounts * sizes / np.linalg.norm(excitation, axis=0) / widths**0.5
    shifts = _jitter(rng, _sometimes(rng, 0.2, 3, 0.8), samples, count)
    stretches = np.exp(_jitter(rng, _sometimes(rng, 0.005, 0.05), samples, count))
    x = (amounts[:, None] * emission(shifts, stretches)) @ excitation.T

    absorbed = (amounts * between(rng, 0.3, 3, count)) @ excitation.T
    again = amounts @ bell(em, bands, 25).T
    depth = absorbed[:, None] / absorbed.max() + 0.5 * again[..., None] / again.max()
    x = _saturated(x * np.exp(-_sometimes(rng, 0.02, 0.5) * depth), _sometimes(rng, 0.01, 0.2, 0.3))

    line, masked = max(4, 0.5 * (em[1, 0] - em[0, 0])), rng.random() < 0.7
    raman, rayleigh = bell(em, 1 / (1 / ex.T - 3.4e-4), line), bell(em, ex.T, 1.5 * line)
    for ridge in (raman, rayleigh):
        heights = 1 + between(rng, 0.05, 1) * white(rng, (samples, 1, 1))
        x = x + relative(heights * ridge, _sometimes(rng, 0.003, 0.08), x)
    x = _detected(rng, x, 0.001, 0.03)
    if masked:
        x[:, (em < ex.T + line) | ((raman > 0.6) & (rng.random() < 0.4))] = np.nan
    factors = [f[:, :rank] for f in (amounts, emission(), excitation)]
    return _tempered(rng, x, factors, rng.random() < 0.75)


def chromatograms(rng):
    """Sample, time, wavelength: peaks that drift, broaden and saturate, over a baseline."""
    rank = some_rank(rng, 5)
    amounts = _amounts(rng, rng.choice(["standards", "mixtures", "mixtures", "process"]), rank)
    amounts = amounts * between(rng, 1, between(rng, 1.2, 10), rank)
    samples = len(amounts)
    time = np.linspace(0, 1, whole(rng, 24, 44))[:, None]
    colour = np.linspace(0, 1, whole(rng, 14, 30))[:, None]
    widths = between(rng, 0.035, 0.08) * between(rng, 0.8, 1.25, rank)
    centres = np.cumsum(widths * between(rng, 0.4, 3, rank))
    centres += 0.45 - centres.mean()
    tailing = rng.uniform(1, 1.8)
    spectra = between(rng, 0.1, 2) * np.exp(-colour / 0.12) + sum(
        height * bell(colour, rng.uniform(0, 0.8, rank), rng.uniform(0.06, 0.2, rank))
        for height in (1, rng.random(rank))
    )

    def elution(shift=0.0, stretch=1.0):
        peak = centres + shift * widths
        return bell(time, peak, widths * stretch * np.where(time > peak, tailing, 1))

    load = (amounts / (amounts.max(axis=0) + 1e-12))[:, None]
    shifts = _jitter(rng, _sometimes(rng, 0.02, 0.6, 0.9), samples, rank)
    shifts = shifts + _sometimes(rng, 0.02, 0.3, 0.4) * (load - 0.7)
    stretches = np.exp(_jitter(rng, _sometimes(rng, 0.003, 0.06), samples, rank))
    stretches = stretches * (1 + _sometimes(rng, 0.01, 0.2) * (load - 0.7))
    x = (amounts[:, None] * elution(shifts, stretches)) @ spectra.T
    x = _saturated(x, _sometimes(rng, 0.005, 0.2))
    background = gaussian_filter(white(rng, x.shape), (0, 8, 3))
    background += rng.choice([0, 3]) * background.std() * time * np.exp(-colour.T / 0.2)
    x = x + relative(background, _sometimes(rng, 0.001, 0.04, 0.8), x)
    for _ in range(rng.integers(0, 4)):  # impurities, which come with one compound or with none
        peak = bell(time, rng.random(), widths[0]) * bell(colour, rng.random(), 0.2).T
        carrier = amounts[:, rng.integers(rank)] if rng.random() < 0.5 else rng.random(samples)
        x = x + relative(carrier[:, None, None] * peak, between(rng, 0.002, 0.02), x)
    x = _detected(rng, x, 0.0002, 0.005)
    return _tempered(rng, x, [amounts, elution(), spectra], rng.random() < 0.7)


def _with_fainter_noise(rng, x, factors):
    """Noise that hid all the model error but a direction or two would make that a component."""
    noise = white(rng, x.shape)
    level = strongest(residual(x, factors, 6)) / between(rng, 10, 3000)
    return x + noise * (level / strongest(noise)) ** 0.5


def minor_tail(rng):
    """Components over a long tail of others, 7 to 250 times weaker."""
    shape = parts.some_shape(rng, rng.choice([3, 3, 4, 5]), least=5, entries=(3000, 25_000))
    rank, minor = some_rank(rng), whole(rng, 8, 30)
    factors = parts.model(rng, shape, rank + minor, rng.random() < 0.7, 1, rng.uniform(0, 0.8))
    first = between(rng, 7, 30)
    tail = 1 / between(rng, first, min(250, first * between(rng, 4, 35)), minor)
    factors[0] *= np.concatenate([between(rng, 1, 3, rank), tail])
    major = [f[:, :rank] for f in factors]
    x = _with_fainter_noise(rng, full(factors), major)
    return Case(x, major, parts.constrained(rng, factors))


def centred_tables(rng):
    """Subjects by variables by conditions, centred: signed, noisy, with correlated variables."""
    shape = (whole(rng, 10, 300), whole(rng, 5, 16), whole(rng, 4, 12))
    rank, alike = some_rank(rng, 4), rng.uniform(0, 0.8, 3) * [0.7, 1, 1]
    factors = [parts.loadings(rng, n, rank, "signed", a) for n, a in zip(shape, alike, strict=True)]
    factors[0] = (factors[0] - factors[0].mean(axis=0)) * between(rng, 1, 4, rank)
    x = full(factors)
    noise = parts.correlated(rng, shape) * rng.lognormal(0, rng.uniform(0, 0.4), (shape[0], 1, 1))
    x += relative(noise, between(rng, 0.15, 1.2), x)
    x -= x.mean(axis=0)
    if rng.random() < 0.5:
        scales = x.std(axis=(0, 2))[:, None]
        x, factors[1] = x / scales, factors[1] / scales
    return Case(x, factors)


def responses(rng):
    """Treatment, dose, cell type and perhaps time: curves that saturate, each at its own dose."""
    shape = (whole(rng, 8, 30), whole(rng, 6, 12), whole(rng, 5, 12), whole(rng, 3, 6))
    shape, rank = shape[: rng.choice([3, 4, 4])], some_rank(rng, 5)
    kinds = ("even", "even", "skewed", "even")
    factors = [parts.loadings(rng, n, rank, k, 0) for n, k in zip(shape, kinds, strict=False)]
    factors[0] *= between(rng, 1, 3, rank)
    dose, middles = np.linspace(0, 1, shape[1])[:, None], 0.1 + 0.9 * _spread_out(rng, rank)
    slope = between(rng, 0.05, 0.15)

    def curves(shift=0.0):
        return 1 / (1 + np.exp((middles + shift - dose) / slope))

    factors[1] = curves()
    first = factors[0][:, None] * curves(_jitter(rng, between(rng, 0.01, 0.15), shape[0], rank))
    x = full([first.reshape(-1, rank), *factors[2:]]).reshape(shape)
    x = _saturated(x, _sometimes(rng, 0.05, 0.5))
    batches = [n if rng.random() < 0.7 else 1 for n in shape]
    x *= rng.lognormal(0, between(rng, 0.02, 0.25), batches)
    x += relative(white(rng, shape), between(rng, 0.01, 0.2), x)
    return _tempered(rng, x, factors, rng.random() < 0.7)


def interferent(rng):
    """A ridge like scatter, or a detector that saturates."""
    shape, kind = parts.some_shape(rng, least=10), rng.choice(["ridge", "ridge", "bent", "bent"])
    factors = parts.model(rng, shape, some_rank(rng), positive=None if kind == "ridge" else True)
    x = full(factors)
    if kind == "ridge":
        offset = np.linspace(0, 1, shape[1])[:, None] - np.linspace(0, 1, shape[2])
        ridge = rng.uniform(0.5, 1.5, (shape[0], 1, 1)) * bell(offset, 0, between(rng, 0.02, 0.06))
        x += relative(ridge, between(rng, 0.03, 0.3), x)
        x += relative(white(rng, shape), between(rng, 0.01, 0.4), x)
    else:
        x = _with_fainter_noise(rng, _saturated(x, between(rng, 0.05, 0.6)), factors)
    return Case(x, factors, parts.constrained(rng, factors))


FAMILIES = {
    "fluorescence of mixtures": lambda rng: _fluorescence(rng, "mixtures"),
    "fluorescence of natural samples": lambda rng: _fluorescence(rng, "natural"),
    "chromatograms": chromatograms,
    "tail of minor components": minor_tail,
    "centred tables": centred_tables,
    "dose responses": responses,
    "ridges and saturation": interferent,
}

"""Two dyes as a fluorometer records them, with inner filtering, water's Raman peak and a lamp."""

import numpy as np

from gpucorcon import LabeledTensor
from gpucorcon.labels import Axis

EM = 300.3 + 2.1 * np.arange(121)
EX = np.array([*range(250, 341, 10), 347, 350, 353, 370, 390.0])
NM = np.arange(240.0, 601)
NAMES = np.array([f"s{n}" for n in range(6)])


def band(grid, centres, width):
    return np.exp(-0.5 * ((grid[:, None] - np.array(centres)) / width) ** 2)


def named(data, names):
    data.flags.writeable = False
    axes = Axis("sample", np.array(names)), Axis("emission", EM, "nm"), Axis("excitation", EX, "nm")
    return LabeledTensor(data, axes)


def absorbance(grid):
    return AMOUNTS @ (0.4 * band(grid, [280, 340], 30) + 0.01).T


AMOUNTS = np.random.default_rng(0).uniform(0.1, 1, (6, 2))
AREAS = np.linspace(800, 1300, 6)  # the lamp drifts
CLEAN = np.einsum("ir,jr,kr->irjk", AMOUNTS, band(EM, [380, 460], 25), band(EX, [280, 340], 25))
TRUE = CLEAN.sum(axis=1)

_water = band(EM, 1e7 / (1e7 / EX - 3400), 4) / (4 * np.sqrt(2 * np.pi)) + 1e-5 * EM[:, None]
_passed = 10 ** (-(absorbance(EM)[:, :, None] + absorbance(EX)[:, None]) / 2)
BLANKS = named(AREAS[:, None, None] * _water, NAMES)
RAW = named(AREAS[:, None, None] * (TRUE + _water) * _passed, NAMES)
ABSORBANCE = LabeledTensor(absorbance(NM), (Axis("sample", NAMES), Axis("wavelength", NM, "nm")))

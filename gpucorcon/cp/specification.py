"""The model that a caller asks for, checked once for every call that fits one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import options
from ..data.counts import mostly_zero_counts
from ..data.ragged import runs_of
from ..data.tensors import Input, Tensor
from ..errors import InputError
from ..options import Mode, Modes
from ..preparation.repeat import centred
from .constraints import FIXED, FREE, NONNEGATIVE, ORTHOGONAL, Constraint, Constraints, Unimodal
from .objective import SQUARES, Loss, Objective
from .poisson import POISSON
from .problem import Problem
from .varying.objective import Parafac2

LOSSES: dict[str, Objective] = {objective.loss: objective for objective in (SQUARES, POISSON)}


@dataclass(frozen=True)
class Specification:
    given: Input
    """The caller's tensor with its weights, still unread."""
    constraints: Constraints
    objective: Objective | None = SQUARES
    """``None`` leaves it to the data: Poisson for counts that are mostly zero, else squares."""

    @classmethod
    def of(
        cls,
        x: Any,
        *,
        nonnegative: Modes = False,
        unimodal: Modes = False,
        orthogonal: Mode | None = None,
        fixed: Modes = False,
        entry_weights: Any = None,
        loss: Loss | None = "squares",
        varying: Mode | None = None,
        needs_squares: Mapping[str, bool] | None = None,
    ) -> Specification:
        given = (Input.of(x) if varying is None else runs_of(x, varying)).weighted(entry_weights)
        gaps = given.weights is not None and not given.weights.all()
        if gaps and any(centred(given.preparation, n) for n in range(len(given.shape))):
            raise InputError(
                "entries of weight 0 have entered the means that the data was centred with: make"
                " them NaN before centring, and give them any weight above 0"
            )
        asked = {"nonnegative": nonnegative, "unimodal": unimodal, "fixed": fixed}
        flags = {name: options.mode_flags(v, given.axes, name) for name, v in asked.items()}
        constraints = [
            FIXED if held else Unimodal(positive) if peaked else NONNEGATIVE if positive else FREE
            for positive, peaked, held in zip(*flags.values(), strict=True)
        ]
        if orthogonal is not None:
            mode = options.mode(orthogonal, given.axes, "orthogonal, which takes one mode,")
            for name in (name for name, modes in flags.items() if modes[mode]):
                raise InputError(
                    f"{given.axes[mode].name} cannot be both orthogonal and {name}: list only other"
                    f" modes as {name}"
                )
            constraints[mode] = ORTHOGONAL
        _refuse_signed(given, constraints)
        _refuse_unordered(given, constraints)
        only_squares = {
            "unimodal": any(flags["unimodal"]),
            "orthogonal": orthogonal is not None,
            "entry weights": entry_weights is not None,
        }
        objective = objective_for(
            loss, {**only_squares, "varying": bool(given.varying), **(needs_squares or {})}
        )
        if given.varying:
            _refuse_with_varying(given, only_squares)
            objective = Parafac2(given.varying)
        return cls(given, tuple(constraints), objective)

    def open(
        self, backend: str, work: float, memory: int | str | None, client: Any, rank: int = 1
    ) -> tuple[Tensor, Problem]:
        """Read the tensor, for ``work`` operations an entry and a model of at least ``rank``."""
        work *= self.objective in (SQUARES, None)  # the others make their passes on the host
        tensor = self.given.open(self.given.backend(backend, work), memory, client)
        objective = self.objective or (POISSON if mostly_zero_counts(tensor.source) else SQUARES)
        problem = Problem(tensor.source, objective.implied(self.constraints), objective)
        options.rank(rank, tensor.source.shape)  # again, without wholly missing slices
        if self.given.varying and rank > problem.largest_rank:
            raise InputError(
                f"PARAFAC2 needs a scan and a channel for each component: use a rank of at most"
                f" {problem.largest_rank}"
            )
        if rank > problem.largest_rank:
            name = tensor.axes[self.constraints.index(ORTHOGONAL)].name
            raise InputError(
                f"{name} has room for only {problem.largest_rank} orthogonal loadings: use a lower"
                " rank, or make a longer mode orthogonal"
            )
        return tensor, problem


def objective_for(loss: str | None, only_squares: Mapping[str, bool]) -> Objective | None:
    """``only_squares`` says, of each option that needs least squares, whether it was given."""
    asked = [name for name, given in only_squares.items() if given]
    if loss is None:
        return SQUARES if asked else None
    objective = LOSSES[options.one_of(loss, "loss", tuple(LOSSES))]
    if asked and objective is not SQUARES:
        raise InputError(
            f"the {loss} loss cannot be combined with {' or '.join(asked)}: leave that out, or set"
            " the loss to squares"
        )
    return objective


def _refuse_with_varying(given: Input, others: Mapping[str, bool]) -> None:
    if asked := [name for name, there in others.items() if there]:
        raise InputError(f"varying cannot be combined with {' or '.join(asked)}: leave one out")
    if any(centred(given.preparation, mode) for mode in range(3)):
        raise InputError(
            "centring makes the peak areas add up to 0: with varying, leave it out, and count a"
            " baseline as a component"
        )


def _refuse_signed(given: Input, constraints: Sequence[Constraint]) -> None:
    """Loadings sum to 0 across a mode that was centred, so they cannot be non-negative."""
    asked = [n for n, constraint in enumerate(constraints) if constraint.nonnegative]
    if signed := [n for n in asked if centred(given.preparation, n)]:
        others = ", ".join(given.axes[n].name for n in asked if n not in signed)
        raise InputError(
            f"{given.axes[signed[0]].name} was centred, so its loadings cannot be non-negative:"
            f" constrain {f'only {others}' if others else 'other modes'}, or do not centre"
        )


def _refuse_unordered(given: Input, constraints: Sequence[Constraint]) -> None:
    """A peak is along the indices, so wavelengths, times and the like must run one way."""
    for axis, constraint in zip(given.axes, constraints, strict=True):
        values = axis.values
        if not isinstance(constraint, Unimodal) or values is None or values.dtype.kind in "OSUT":
            continue
        rises, falls = values[1:] > values[:-1], values[1:] < values[:-1]
        if rises.any() and falls.any():
            raise InputError(
                f"{axis.name} cannot be unimodal, since its labels are out of order: sort the data"
                " by them"
            )


def constrained_modes(constraints: Constraints) -> dict[str, Any]:
    """The options that ask for these constraints, with modes as numbers."""
    return {
        "nonnegative": tuple(np.flatnonzero([c.nonnegative for c in constraints]).tolist()),
        "unimodal": tuple(n for n, c in enumerate(constraints) if isinstance(c, Unimodal)),
        "orthogonal": constraints.index(ORTHOGONAL) if ORTHOGONAL in constraints else None,
    }

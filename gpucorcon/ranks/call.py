"""The call that selects a rank."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal

from .. import options
from ..backend.choice import BackendName
from ..backend.devices import on_input_device
from ..cp.consistency import Denominator
from ..cp.objective import Loss
from ..cp.plan import VARYING, Plan
from ..cp.search import Search
from ..cp.specification import Specification
from ..data.tensors import Input
from ..errors import InputError, TooLargeError
from ..options import Modes, Progress, Rng
from ..preparation import scatter
from . import halves, selection
from .reduction import has_room, is_small, reduced
from .result import RankSelection

_MOST_MODES = 12  # the core of rank 4 must be within the limit


def _require_three_modes(shape: tuple[int, ...]) -> None:
    if sum(length > 1 for length in shape) < 3:
        raise InputError(
            f"the data, of shape {shape}, has fewer than three modes longer than 1, so PARAFAC is"
            " not unique: add samples, or use PCA"
        )


def _sample_mode(given: Input, mode: options.Mode | None) -> int:
    if given.varying:
        if mode is not None and options.mode(mode, given.axes, "sample_mode"):
            raise InputError("with varying, the samples must be the first mode: transpose the data")
        return 0
    if mode is None:
        return scatter.sample_mode(given.axes)
    return options.mode(mode, given.axes, "sample_mode")


@on_input_device
def select_rank(
    x: Any,
    *,
    loss: Loss | None = None,
    max_rank: int | None = None,
    starts: int = Plan.starts,
    nonnegative: Modes = False,
    unimodal: Modes = False,
    orthogonal: options.Mode | None = None,
    entry_weights: Any = None,
    varying: options.Mode | None = None,
    rule: Literal["evidence", "threshold"] = "evidence",
    threshold: float = 50.0,
    denominator: Denominator = "rank",
    sample_mode: options.Mode | None = None,
    rng: Rng = None,
    backend: BackendName = "auto",
    memory: int | str | None = None,
    client: Any = None,
    progress: Progress | None = None,
) -> RankSelection:
    """Recommend a number of PARAFAC components, with a confidence and the evidence for each rank.

    Parameters
    ----------
    x
        The tensor, with three or more modes. NaN and masked entries are missing.
    loss
        As in :func:`parafac`. By default ``"poisson"`` for non-negative whole numbers that are
        mostly zero, unless another option needs least squares, and else ``"squares"``.
    max_rank
        The highest answer, and the last rank in the table. By default the scan goes as far as the
        evidence does, or to 8 with the threshold rule.
    starts
        The starts in one round, as in :func:`parafac`.
    nonnegative, unimodal, orthogonal, entry_weights
        The constraints and weights, as in :func:`parafac`.
    varying
        A mode whose peaks drift between the samples, such as a retention time. The models are then
        those of :func:`parafac2`, and ``x`` may be a list of matrices.
    rule
        ``"evidence"`` weighs all the evidence together. ``"threshold"`` takes the highest rank with
        CORCONDIA of at least ``threshold``.
    threshold
        The CORCONDIA from which a core is called consistent. Only the threshold rule's answer
        depends on it.
    denominator
        That of the CORCONDIA shown, as in :func:`corcondia`.
    sample_mode
        The mode of the samples, which split halves divide and in which twins do not count. By
        default it is the mode named ``sample``, or else the first that is not a wavelength.
    rng, backend, memory, client
        The seed, where to compute, a memory limit, and a Dask client.
    progress
        Called with the ranks fitted so far, and the number now expected.

    Returns
    -------
    RankSelection
        Its ``rank`` is 0 if nothing stands above the noise, and ``plausible`` is the range of
        ranks that could be right. It keeps a copy of the tensor, for ``at``.

    Examples
    --------
    >>> from gpucorcon.datasets import fluorescence
    >>> found = select_rank(fluorescence(rank=3), rng=0)
    >>> found.rank, found.confidence > 0.9
    (3, True)
    """
    asked = Specification.of(
        x,
        nonnegative=nonnegative,
        unimodal=unimodal,
        orthogonal=orthogonal,
        entry_weights=entry_weights,
        varying=varying,
        loss=loss,
        needs_squares={"the threshold rule": rule == "threshold"},
    )
    given = asked.given
    modes = len(given.shape)
    _require_three_modes(given.shape)
    if modes > _MOST_MODES:
        raise InputError(
            f"the tensor has {modes} modes, and for its cores to be scored the limit is"
            f" {_MOST_MODES}: merge some modes, or drop those of length 1"
        )
    if max_rank is None and rule == "threshold":
        max_rank = selection.THRESHOLD_RANKS
    if max_rank is not None and options.whole(max_rank, "max_rank") > options.HIGHEST_RANK:
        raise InputError(
            f"max_rank is {max_rank:,}, and the limit is {options.HIGHEST_RANK}: leave it out, and"
            " the scan goes as far as the evidence does"
        )
    settings = selection.Settings(
        max_rank=max_rank and int(max_rank),
        rule=options.one_of(rule, "rule", ("evidence", "threshold")),
        threshold=options.positive(threshold, "threshold", below=100),
        denominator=options.denominator(denominator),
        sample_mode=_sample_mode(given, sample_mode),
    )
    plan = replace(VARYING if given.varying else Plan(), starts=options.starts(starts))
    tensor, problem = asked.open(backend, 200 * (max_rank or 8) ** 2, memory, client)
    _require_three_modes(tensor.source.shape)  # again, without wholly missing slices
    selector = selection.Selector(tensor, problem, plan, options.seed_of(rng), settings)
    return RankSelection(**vars(selector.select(progress)), _selector=selector)


@on_input_device
def split_half(
    x: Any,
    rank: int,
    *,
    loss: Loss | None = None,
    splits: int | None = None,
    groups: Any = None,
    sample_mode: options.Mode | None = None,
    nonnegative: Modes = False,
    unimodal: Modes = False,
    orthogonal: options.Mode | None = None,
    entry_weights: Any = None,
    varying: options.Mode | None = None,
    rng: Rng = None,
    backend: BackendName = "auto",
    memory: int | str | None = None,
    client: Any = None,
) -> halves.SplitHalf:
    """Check whether two halves of the samples, each fitted on its own, give the same components.

    A split passes if every component has a congruence of at least 0.95 between the halves, in
    every mode but the samples. The model passes if more than half of the splits do.

    Parameters
    ----------
    x
        The tensor, with at least four samples. NaN and masked entries are missing.
    rank
        The number of components.
    loss
        As in :func:`parafac`. With ``"poisson"`` the counts are split, and not the samples: a coin
        deals each event to a half, and every mode is compared. It must be given for counts that are
        mostly zero, and is otherwise ``"squares"``.
    splits
        How many different random splits to make, if there are that many. By default six, and up to
        24 while the verdict is in doubt.
    groups
        A label for each sample. Samples with one label stay in one half, as replicates should.
        Two labels make exactly one split.
    varying
        A mode whose peaks drift between the samples, such as a retention time. The models are then
        those of :func:`parafac2`, and ``x`` may be a list of matrices.
    sample_mode
        The mode to split. The default is as in :func:`select_rank`.
    nonnegative, unimodal, orthogonal, entry_weights
        The constraints and weights, as in :func:`parafac`.
    rng, backend, memory, client
        The seed, where to compute, a memory limit, and a Dask client.

    Returns
    -------
    SplitHalf
        With ``passed``, ``in_doubt``, ``congruence[split, mode, component]`` and ``plot()``.

    Examples
    --------
    >>> from gpucorcon.datasets import fluorescence
    >>> x = fluorescence(rank=3)
    >>> split_half(x, 3, rng=0).passed, split_half(x, 4, rng=0).passed
    (True, False)
    """
    by_samples = {"groups": groups is not None, "sample_mode": sample_mode is not None}
    asked = Specification.of(
        x,
        nonnegative=nonnegative,
        unimodal=unimodal,
        orthogonal=orthogonal,
        entry_weights=entry_weights,
        loss=loss,
        needs_squares=by_samples if loss else {},
        varying=varying,
    )
    given = asked.given
    _require_three_modes(given.shape)
    rank = options.rank(rank, given.shape)
    if splits is not None and options.whole(splits, "splits") > halves.MOST_SPLITS:
        raise InputError(
            f"splits is {splits:,}, and the limit is {halves.MOST_SPLITS:,}: use fewer"
        )
    mode = _sample_mode(given, sample_mode)
    seed = options.seed_of(rng)
    tensor, problem = asked.open(backend, 100 * rank, memory, client, rank)
    if loss is None and problem.objective.loss != "squares":
        raise InputError(
            "these are counts and mostly zero, for which select_rank takes the Poisson loss and"
            ' parafac least squares: give your model\'s loss, as loss="poisson" or loss="squares"'
        )
    search = Search(problem, Plan(), seed)
    if not problem.objective.halves_samples:
        return halves.validate_whole(search, search.rough(rank), tensor, splits)
    groups = halves.numbered(groups, tensor, problem, rank, mode)
    whole = search.source.in_memory or is_small(search)
    if not (whole or has_room(search, rank, mode)):
        raise TooLargeError(
            "the halves do not fit in memory: use fewer samples, or raise the memory option"
        )
    small = reduced(search, rank, mode, whole)
    return halves.validate(search, search.rough(rank), small, tensor, mode, groups, splits)

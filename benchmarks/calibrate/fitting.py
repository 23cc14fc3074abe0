"""Maximum-likelihood weights. Real and simulated tensors count half each, and each source once."""

import collections

import numpy as np
from scipy.optimize import minimize

from gpucorcon.ranks import rule

_RIDGE, _END_RIDGE = 1e-3, 3e-4
_AHEAD = 2  # ranks past the known one that a scan must have, to be one that could end there


def conditional_logit(choices, names, ridge):
    """Weights from each choice's ``(terms by option, right option, importance)``."""
    tables, right, importance = zip(*choices, strict=True)
    counts = np.array([len(table) for table in tables])
    firsts, owner = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
    terms, importance, right = np.vstack(tables), np.array(importance), firsts + right

    def cost(weights):
        scores = terms @ weights
        scores -= np.logaddexp.reduceat(scores, firsts)[owner]
        slope = (np.exp(scores) * importance[owner]) @ terms - importance @ terms[right]
        return ridge / 2 * weights @ weights - importance @ scores[right], slope + ridge * weights

    found = minimize(cost, np.zeros(len(names)), jac=True, method="BFGS").x
    return dict(zip(names, found.round(1).tolist(), strict=True))


def _scans(kinds):
    """Each case with its importance, and its terms at each rank where its scan could end."""
    for cases in kinds:
        counts = collections.Counter(case.source for case in cases)
        for case in (case for case in cases if not case.measures[-1].exact):
            whole = len(case.measures)
            ends = range(min(rule.FEWEST_RANKS, whole), whole + 1)
            terms = {end: rule.rank_terms(case.measures[:end]) for end in ends}
            yield case, 1 / len(kinds) / len(counts) / counts[case.source], terms


def fit(*kinds):
    """The weights, from lists of cases that count equally."""
    scans, choices = list(_scans(kinds)), []
    for case, importance, by_end in scans:
        ends = [end for end in by_end if end >= case.rank + _AHEAD]
        for end in ends:
            table = np.column_stack(list(by_end[end].values()))[:-1]
            choices.append((table, case.rank - 1, importance / len(ends)))
    ranks, choices = conditional_logit(choices, list(by_end[end]), _RIDGE), []
    for case, importance, by_end in scans:
        for end in list(by_end)[: len(by_end) - case.finished]:
            terms = rule.end_terms(case.measures[:end], rule.weighed(by_end[end], ranks)[:-1])
            table = np.outer([0, 1], list(terms.values()))
            choices.append((table, int(case.rank >= end), importance))
    return {"ranks": ranks, "end": conditional_logit(choices, list(terms), _END_RIDGE)}

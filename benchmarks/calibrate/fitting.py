"""Maximum-likelihood weights for the three parts of the rule."""

import numpy as np
from scipy.optimize import minimize

from gpucorcon.ranks import rule

_RIDGE = 0.05
_AHEAD = 2  # ranks past the planted one that a scan must have, to be one that could end there


def conditional_logit(choices, names):
    """Weights from each choice's ``(terms by option, right option, offsets, importance)``."""
    tables, right, offsets, importance = zip(*choices, strict=True)
    counts = np.array([len(table) for table in tables])
    firsts, owner = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
    terms, offsets, importance = np.vstack(tables), np.concatenate(offsets), np.array(importance)
    right = firsts + right

    def cost(weights):
        scores = terms @ weights + offsets
        scores -= np.logaddexp.reduceat(scores, firsts)[owner]
        slope = (np.exp(scores) * importance[owner]) @ terms - importance @ terms[right]
        return _RIDGE / 2 * weights @ weights - importance @ scores[right], slope + _RIDGE * weights

    found = minimize(cost, np.zeros(len(names)), jac=True, method="BFGS").x
    return dict(zip(names, found.round(1).tolist(), strict=True))


def _rank_weights(cases):
    choices = []
    for case in cases:
        whole = len(case.measures)
        ends = (
            [whole]
            if case.finished
            else range(max(case.rank + _AHEAD, min(rule.FEWEST_RANKS, whole)), whole + 1)
        )
        for end in ends:
            terms = rule.rank_terms(case.measures[:end])
            table = np.column_stack(list(terms.values()))[: end + case.finished]
            if case.rank < len(table) and not case.measures[-1].exact:
                choices.append((table, case.rank, np.zeros(len(table)), 1 / min(len(ends), 3)))
    return conditional_logit(choices, list(terms))


def _end_weights(cases, rank_weights):
    choices = []
    for case in cases:
        for end in range(4, len(case.measures) + 1 - case.finished):
            scores = rule.weighed(rule.rank_terms(case.measures[:end]), rank_weights)
            terms = rule.end_terms(case.measures[:end], scores[:-1])
            table = np.outer([0, 1], list(terms.values()))
            choices.append((table, int(case.rank >= end), np.zeros(2), 1))
    return conditional_logit(choices, list(terms))


def scan_weights(cases, blurred):
    """The weights that need no split halves. The ``blurred`` cases only teach when to stop."""
    ranks = _rank_weights(cases)
    return {"ranks": ranks, "end": _end_weights(cases + blurred, ranks)}


def replayed(case, weights):
    """The confidences where the scan would have ended, if that is within the ranks recorded."""
    for end in range(min(rule.FEWEST_RANKS, len(case.measures)), len(case.measures) + 1):
        finished = case.finished and end == len(case.measures)
        chances = rule.chances(case.measures[:end], finished, weights)
        if not rule.unsettled(chances):
            break
    return chances


def halves_weights(contests):
    """From ``(chances, split-half terms, index of the right one)`` of the contending ranks."""
    choices = [(s[:, None], right, np.log(p), 1) for p, s, right in contests]
    return conditional_logit(choices, ["halves differ"])

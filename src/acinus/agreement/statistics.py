"""Agreement statistics. A table of ratings has a row for each subject and a column for each rater."""

import math
from typing import Literal

import numpy as np

from acinus.analyses.base import Row, ratio
from acinus.images.grid import Array

Weights = Literal["linear", "quadratic"] | None
WEIGHTINGS: dict[str, Weights] = {"": None, "_linear": "linear", "_quadratic": "quadratic"}


def _disagreement(categories: Array, weights: Weights) -> Array:
    """By how far apart the values are, so a count that nobody gave still makes a gap."""
    apart: Array = np.abs(categories[:, None] - categories)
    return apart ** {"linear": 1, "quadratic": 2}[weights] if weights else (apart > 0).astype(float)


def cohen_kappa(first: Array, second: Array, weights: Weights = None) -> float:
    """One minus the disagreement over that expected by chance, given how often each rater uses each category."""
    categories, codes = np.unique([first, second], return_inverse=True)
    cost, (own, other) = _disagreement(categories, weights), codes.reshape(2, -1)
    shares = [np.bincount(rater, minlength=len(categories)) / len(rater) for rater in (own, other)]
    return float(1 - ratio(cost[own, other].mean(), float(shares[0] @ cost @ shares[1]))) if len(own) else math.nan


def fleiss_kappa(ratings: Array, weights: Weights = None) -> float:
    """The same for any number of raters, whose use of the categories is pooled."""
    categories = np.unique(ratings)
    counts, cost, raters = (
        (ratings[..., None] == categories).sum(axis=1),
        _disagreement(categories, weights),
        ratings.shape[1],
    )
    shares = counts.mean(axis=0) / raters
    observed = ((counts @ cost) * counts).sum(axis=1).mean() / (raters * (raters - 1))
    return float(1 - ratio(observed, shares @ cost @ shares))


def icc(ratings: Array) -> Row:
    """Shrout and Fleiss's ICC(2,1), for absolute agreement, and ICC(3,1), which forgives a constant offset."""
    subjects, raters = ratings.shape
    if subjects < 2:
        return {}
    centred = ratings - ratings.mean()
    by_subject, by_rater = centred.mean(axis=1), centred.mean(axis=0)
    between_subjects, between_raters = raters * by_subject.var(ddof=1), subjects * by_rater.var(ddof=1)
    residual = ((centred - by_subject[:, None] - by_rater) ** 2).sum() / ((subjects - 1) * (raters - 1))
    spread = between_subjects + (raters - 1) * residual
    return {
        "icc": ratio(between_subjects - residual, spread + raters * (between_raters - residual) / subjects),
        "icc_consistency": ratio(between_subjects - residual, spread),
    }


def bland_altman(values: Array, reference: Array) -> Row:
    differences = values - reference
    reach = 1.96 * differences.std(ddof=1) if len(differences) > 1 else math.nan
    bias = differences.mean()
    return {
        "bias": bias,
        "limit_low": bias - reach,
        "limit_high": bias + reach,
        "bias_percent": 100 * ratio(bias, reference.mean()),
    }


def rejection_scores(program: Array, raters: Array, rule: Literal["majority", "any"]) -> Row:
    """1 is rejected, and NaN not rated. Under `any` the program is right if one rater agrees. Ties have no majority."""
    rejected, accepted = (raters == 1).sum(axis=1), (raters == 0).sum(axis=1)
    may_reject, may_accept = (
        (rejected > accepted, accepted > rejected) if rule == "majority" else (rejected > 0, accepted > 0)
    )
    judged = may_reject | may_accept
    hits = int(np.sum((program == 1) & may_reject))
    false_alarms, misses = (
        int(np.sum(judged & (program == said) & ~right)) for said, right in ((1, may_reject), (0, may_accept))
    )
    return {
        "rule": rule,
        "n": int(judged.sum()),
        "precision": ratio(hits, hits + false_alarms),
        "recall": ratio(hits, hits + misses),
        "f1": ratio(2 * hits, 2 * hits + false_alarms + misses),
    }

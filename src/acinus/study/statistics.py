"""Group statistics. Each value is one animal."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from acinus.analyses.base import Row
from acinus.images.grid import Array

Groups = Mapping[str, Array]
GROUP_COLUMNS = ["measure", "group", "n", "mean", "sd", "sem", "ci_low", "ci_high", "median"]
COMPARISON_COLUMNS = [
    "measure", "test", "group", "reference", "n", "n_reference", "difference", "ci_low", "ci_high", "statistic", "df",
    "df_residual", "p", "p_adjusted", "note",
]  # fmt: skip
TEST_NAMES = {
    "welch": ("Welch's t-test", "Welch's ANOVA"),
    "student": ("Student's t-test", "One-way ANOVA"),
    "ranks": ("Mann-Whitney test", "Kruskal-Wallis test"),
}
ALL_ALIKE = "Not tested: all animals have the same grade."
NO_SPREAD = "Not tested: the animals do not differ within a group."


def describe(values: Array) -> Row:
    if len(values) < 2:
        return {"n": len(values), **dict.fromkeys(("mean", "median"), values[0] if len(values) else math.nan)}
    from scipy.special import stdtrit

    mean, sd = values.mean(), values.std(ddof=1)
    sem = sd / math.sqrt(len(values))
    reach = sem * stdtrit(len(values) - 1, 0.975)
    return {
        "n": len(values),
        "mean": mean,
        "sd": sd,
        "sem": sem,
        "ci_low": mean - reach,
        "ci_high": mean + reach,
        "median": np.median(values),
    }


def _varies(values: Array) -> bool:
    return bool(np.ptp(values) > 1e-9 * np.abs(values).max())


def t_test(values: Array, reference: Array, test: str) -> Row:
    """Two-sided. The difference is `values` minus `reference`, with its 95% interval."""
    row: Row = {"test": TEST_NAMES[test][0], "n": len(values), "n_reference": len(reference)}
    fewest = min(len(values), len(reference))
    if fewest:
        row["difference"] = values.mean() - reference.mean()
    if fewest < 2:
        return row | {"note": "Not tested: each group needs at least 2 animals, and better 3 or more."}
    if not (_varies(values) or _varies(reference)):
        return row | {"note": NO_SPREAD}
    from scipy.special import stdtr, stdtrit  # scipy.stats takes half a second to load.

    sizes, variances = np.array([(len(own), own.var(ddof=1)) for own in (values, reference)]).T
    if test == "student":
        degrees = sizes.sum() - 2
        variances = (sizes - 1) @ variances / degrees
    else:
        degrees = (variances / sizes).sum() ** 2 / ((variances / sizes) ** 2 / (sizes - 1)).sum()
    difference, error = row["difference"], math.sqrt((variances / sizes).sum())
    reach = error * stdtrit(degrees, 0.975)
    row |= {
        "ci_low": difference - reach,
        "ci_high": difference + reach,
        "statistic": difference / error,
        "df": degrees,
        "p": 2 * stdtr(degrees, -abs(difference) / error),
    }
    return row | ({"note": "With only 2 animals in a group, this test can show very little."} if fewest == 2 else {})


def _pair(values: Array, reference: Array, test: str) -> Row:
    row = t_test(values, reference, test)
    if test != "ranks" or min(len(values), len(reference)) < 2:
        return row
    from scipy import stats

    row = {name: row[name] for name in ("test", "n", "n_reference")} | {
        "difference": np.median(values) - np.median(reference)
    }
    if not _varies(np.r_[values, reference]):
        return row | {"note": ALL_ALIKE}
    # Grades are full of ties, which the exact tables and, in small groups, the normal approximation get wrong.
    method = stats.PermutationMethod(n_resamples=20_000, rng=np.random.default_rng(0))
    result = stats.mannwhitneyu(values, reference, method=method)
    return row | {"statistic": result.statistic, "p": result.pvalue, "note": "The difference is between medians."}


def compare_groups(groups: Groups, test: str, correction: str) -> list[Row]:
    """Every pair of groups, later against earlier, after an overall test if there are more than two."""
    pairs = [{"group": b, "reference": a, **_pair(groups[b], groups[a], test)} for a, b in combinations(groups, 2)]
    tested = [pair for pair in pairs if "p" in pair]
    for pair, adjusted in zip(tested, adjust([pair["p"] for pair in tested], correction), strict=True):
        pair["p_adjusted"] = adjusted
    return [_anova(groups, test), *pairs] if len(groups) > 2 else pairs


def adjust(p_values: Sequence[float], correction: str) -> Sequence[float]:
    """Holm's correction asks less of each p value than of the next smaller one, but never reorders them."""
    order, count = np.argsort(p_values), len(p_values)
    factors = count - np.arange(count) * (correction == "holm")
    return list(np.minimum(np.maximum.accumulate(np.sort(p_values) * factors), 1)[np.argsort(order)])


def _anova(groups: Groups, test: str) -> Row:
    row: Row = {"test": TEST_NAMES[test][1], "n": sum(map(len, groups.values()))}
    if min(map(len, groups.values())) < 2:
        return row | {"note": "Not tested: each group needs at least 2 animals, and better 3 or more."}
    from scipy import stats

    if test == "ranks":
        if not _varies(np.concatenate(list(groups.values()))):
            return row | {"note": ALL_ALIKE}
        statistic, p = stats.kruskal(*groups.values())
        return row | {"statistic": statistic, "df": len(groups) - 1, "p": p}
    if not all(map(_varies, groups.values())):
        return row | {"note": NO_SPREAD}
    statistic, p = stats.f_oneway(*groups.values(), equal_var=test == "student")
    residual = row["n"] - len(groups) if test == "student" else _welch_degrees(groups)
    return row | {"statistic": statistic, "df": len(groups) - 1, "df_residual": residual, "p": p}


def _welch_degrees(groups: Groups) -> float:
    """Of F's denominator, which SciPy uses but doesn't give."""
    sizes, variances = np.array([(len(values), values.var(ddof=1)) for values in groups.values()]).T
    shares = sizes / variances / (sizes / variances).sum()
    return float((len(groups) ** 2 - 1) / (3 * ((1 - shares) ** 2 / (sizes - 1)).sum()))


def two_way(values: pd.Series, first: pd.Series, second: pd.Series) -> list[Row]:
    """Type III sums of squares with interaction, as in Prism and SPSS."""
    terms = str(first.name), str(second.name), f"{first.name} × {second.name}"
    data = pd.DataFrame({"y": values, "a": first.astype(object), "b": second.astype(object)}).dropna()
    rows = [{"test": "Two-way ANOVA", "group": name, "n": len(data)} for name in terms]
    cells = pd.crosstab(data["a"], data["b"])
    if min(cells.shape) < 2 or cells.to_numpy().min() < 2:
        return [
            row | {"note": "Not tested: each factor needs 2 levels, and each combination 2 animals."} for row in rows
        ]
    if not any(_varies(cell.to_numpy()) for _, cell in data.groupby(["a", "b"])["y"]):
        return [row | {"note": NO_SPREAD} for row in rows]
    by_cell = data.groupby(["a", "b"])["y"]
    residual = len(data) - cells.size
    variance = ((data["y"] - by_cell.transform("mean")) ** 2).sum() / residual
    means, sizes = by_cell.mean().to_numpy(), by_cell.size().to_numpy()
    # Each term asks whether some contrasts of the cells' means are all zero.
    a_steps, b_steps = (np.diff(np.eye(levels), axis=0) for levels in cells.shape)
    a_sum, b_sum = (np.ones((1, levels)) for levels in cells.shape)
    from scipy.special import fdtrc

    for row, pair in zip(rows, ((a_steps, b_sum), (a_sum, b_steps), (a_steps, b_steps)), strict=True):
        contrasts = np.kron(*pair)
        found, degrees = contrasts @ means, len(contrasts)
        statistic = found @ np.linalg.solve((contrasts / sizes) @ contrasts.T, found) / degrees / variance
        row |= {
            "statistic": statistic,
            "df": degrees,
            "df_residual": residual,
            "p": fdtrc(degrees, residual, statistic),
        }
    return rows


def homogeneity(animals: Groups) -> list[Row]:
    """The camera-field paper's check: Student's test between each two animals of a group, on their images."""
    rows = []
    for first, second in combinations(animals, 2):
        test = t_test(animals[second], animals[first], "student")
        row = {
            "animal": second,
            "reference": first,
            "images": test["n"],
            "images_reference": test["n_reference"],
        }
        note = "" if "p" in test else "Not tested: each animal needs at least 2 images that differ."
        rows.append(row | {"difference": test.get("difference"), "p": test.get("p"), "note": note})
    return rows

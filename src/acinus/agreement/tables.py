"""Which statistics are worked out for which ratings."""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd

from acinus.agreement import statistics
from acinus.agreement.ratings import PROGRAM, Ratings
from acinus.agreement.statistics import WEIGHTINGS
from acinus.analyses.base import Row
from acinus.analyses.mli.guideline import LINE_UM
from acinus.errors import AcinusError
from acinus.images.grid import Array

RATERS_MEAN = "raters' mean"
BETWEEN_RATERS, WITH_PROGRAM = "rater with rater", f"{PROGRAM} with rater"
MOST_CATEGORIES = 60


@dataclass
class Agreement:
    tables: dict[str, pd.DataFrame]
    ratings: dict[str, pd.DataFrame] = field(default_factory=dict)  # By measure: a column for each rater.
    note: str = ""
    settings_file: str = ""


def compare_ratings(ratings: Ratings) -> Agreement:
    measures = dict(ratings.measures)
    tables = {}
    if "verdict" in measures and PROGRAM in (verdicts := measures["verdict"]):
        program, raters = verdicts[PROGRAM].to_numpy(), verdicts.drop(columns=PROGRAM).to_numpy()
        tables["rejection"] = pd.DataFrame(
            [statistics.rejection_scores(program, raters, rule) for rule in ("majority", "any")]
        )
    if "count" in measures:
        # Each rater's MLI for each image, from the fields that they accepted.
        measures["mli_um"] = LINE_UM / measures["count"].groupby(level=0).mean().replace(0, np.nan)
    pairs = pd.DataFrame([row for name, table in measures.items() for row in _pairs(name, table)])
    if pairs.empty:
        raise AcinusError(f"No {ratings.unit} was rated by two raters. Check that the sheets name them alike.")
    compared = pairs[pairs["reference"] != RATERS_MEAN]
    summary = compared.groupby(["measure", "kind"], sort=False).mean(numeric_only=True).reset_index()
    overall = pd.DataFrame([row for name, table in measures.items() for row in _all_at_once(name, table)])
    note = (
        f"Raters' values were compared with the column {ratings.measure_of_results}."
        if ratings.measure_of_results
        else ""
    )
    return Agreement({"summary": summary, **tables, "pairs": pairs, "overall": overall}, measures, note)


def _is_graded(name: str, values: Array) -> bool:
    return name in ("verdict", "count", "grade") and len(np.unique(values)) <= MOST_CATEGORIES


def _kappas(name: str) -> dict[str, statistics.Weights]:
    return {"": None} if name == "verdict" else WEIGHTINGS


def _pairs(name: str, table: pd.DataFrame) -> list[Row]:
    people = [rater for rater in table.columns if rater != PROGRAM]
    pairs = [(BETWEEN_RATERS, b, table[b], a, table[a]) for a, b in combinations(people, 2)]
    if PROGRAM in table:
        pairs += [(WITH_PROGRAM, PROGRAM, table[PROGRAM], rater, table[rater]) for rater in people]
        if len(people) > 1 and name != "verdict":
            mean = table[people].mean(axis=1)
            pairs.append(
                (
                    WITH_PROGRAM,
                    PROGRAM,
                    table[PROGRAM],
                    RATERS_MEAN,
                    np.floor(mean + 0.5) if name in ("count", "grade") else mean,
                )
            )
    rows = []
    for kind, rater, values, reference, others in pairs:
        both = np.c_[values, others][values.notna() & others.notna()]
        if len(both):
            rows.append(
                {
                    "measure": name,
                    "kind": kind,
                    "rater": rater,
                    "reference": reference,
                    "n": len(both),
                    **_pair(name, both),
                }
            )
    return rows


def _pair(name: str, both: Array) -> Row:
    row: Row = {}
    values, reference = both.T
    if _is_graded(name, both):
        row["exact"] = np.mean(values == reference)
        if name != "verdict":
            row["within_one"] = np.mean(np.abs(values - reference) <= 1)
        row |= {
            f"kappa{suffix}": statistics.cohen_kappa(values, reference, weights)
            for suffix, weights in _kappas(name).items()
        }
    return row if name == "verdict" else row | statistics.icc(both) | statistics.bland_altman(values, reference)


def _all_at_once(name: str, table: pd.DataFrame) -> list[Row]:
    """On the subjects that every one of them rated."""
    panels = {"raters": table.drop(columns=PROGRAM, errors="ignore")} | (
        {f"raters and {PROGRAM}": table} if PROGRAM in table else {}
    )
    rows = []
    for who, panel in panels.items():
        complete = panel.dropna().to_numpy()
        if complete.shape[0] and complete.shape[1] > 1:
            row = {"measure": name, "who": who, "n": len(complete)}
            if _is_graded(name, complete):
                row |= {
                    f"fleiss_kappa{suffix}": statistics.fleiss_kappa(complete, weights)
                    for suffix, weights in _kappas(name).items()
                }
            rows.append(row if name == "verdict" else row | statistics.icc(complete))
    return rows

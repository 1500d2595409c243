"""Numbers and results in words, for the report and the terminal."""

import math
from typing import Any

from acinus.analyses.base import Column
from acinus.study.pooling import Study
from acinus.study.samples import listed
from acinus.study.statistics import TEST_NAMES
from acinus.version import __version__


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def number(value: Any) -> str:
    """Three significant digits, or all the digits of a count."""
    if is_missing(value):
        return "–"
    if isinstance(value, str):
        return value
    decimals = 0 if value == round(value) else min(6, max(0, 2 - math.floor(math.log10(abs(value)))))
    return f"{value:,.{decimals}f}".replace("-", "−")


def p_value(p: float | None) -> str:
    if p is None or math.isnan(p):
        return "–"
    return "< 0.0001" if p < 1e-4 else f"{p:#.2g}" if abs(p - 0.05) > 0.001 else f"{p:.4f}"


def p_phrase(p: float) -> str:
    return f"p {p_value(p)}" if p < 1e-4 else f"p = {p_value(p)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def findings(study: Study) -> list[str]:
    """The tests of the main measure, a sentence each."""
    column = study.analysis.main_column
    if not study.images["status"].eq("ok").any():
        return ["No image could be measured."]
    if study.analysis.triage and study.groups.empty:
        labels = study.images["label"].value_counts()
        return [
            f"Of {counted(int(labels.sum()), 'image')}: {', '.join(f'{n} {label}' for label, n in labels.items())}."
        ]
    if study.animals.empty:
        return [
            "No animals were named, so these are results for each image. To compare groups, fill in a sample sheet "
            "and give it with --samples."
        ]
    rows = study.comparisons[study.comparisons["measure"] == column.name]
    adjusted = f", {study.options.correction.capitalize()}-adjusted" if rows["p_adjusted"].count() > 1 else ""
    return [_finding(row, column, adjusted) for row in rows.itertuples()] or ["There are no groups to compare."]


def _finding(row: Any, column: Column, adjusted: str) -> str:
    unit = f" {column.unit}" if column.unit else ""
    if not row.reference:
        subject = f"{row.test}, {row.group}" if row.group else f"{row.test} over all groups"
        if is_missing(row.p):
            return f"{subject}. {row.note}"
        return (
            f"{subject}: F({number(row.df)}, {number(row.df_residual)}) = {number(row.statistic)}, {p_phrase(row.p)}."
        )
    sizes = f"n = {row.n:.0f} and {row.n_reference:.0f} animals"
    if is_missing(row.difference):
        return f"{row.group} against {row.reference} ({sizes}). {row.note}"
    difference = f"{row.group} minus {row.reference}: {'+' * int(row.difference > 0)}{number(row.difference)}{unit}"
    if is_missing(row.p):
        return f"{difference} ({sizes}). {row.note}"
    interval = f"95% interval {number(row.ci_low)} to {number(row.ci_high)}"
    return f"{difference} ({interval}; {row.test}{adjusted}, {p_phrase(row.p_adjusted)}; {sizes}). {row.note}".strip()


def unused_annotations(study: Study) -> str:
    names = listed(study.unused_annotations)
    return f"These annotation files are named after no image, and were not used: {names}." if names else ""


def disclosure(study: Study) -> str:
    if not study.uncorrected:
        return ""
    table, excluded = study.details["corrections"], int(study.images["status"].eq("excluded").sum())
    redrawn, unblinded = (
        int(study.images["flags"].str.contains("corrected").sum()),
        int(table["blinded"].eq("no").sum()),
    )
    blinding = (
        f"{unblinded} of {counted(len(table), 'edit')} were made after names and groups had been shown"
        if unblinded
        else "The app hid names and groups during all edits"
    )
    return (
        f"On review, regions were corrected by hand in {counted(redrawn, 'image')}, and {counted(excluded, 'image')} "
        f"left out. {blinding}."
    )


def methods(study: Study, drawn_on: int) -> str:
    measured = study.images[study.images["status"] == "ok"]
    failed, sizes = (
        int(study.images["status"].eq("failed").sum()),
        sorted({f"{mpp:.3g}" for mpp in measured["mpp"].dropna()}, key=float),
    )
    scale = f" at {' to '.join(dict.fromkeys([sizes[0], sizes[-1]]))} µm per pixel" if sizes else ""
    sentences = [f"Acinus {__version__} measured {counted(len(measured), 'image')}{scale}."]
    if failed:
        sentences.append(f"Another {failed} could not be measured.")
    sentences.append(study.analysis.methods())
    if drawn_on:
        sentences.append(f"In {counted(drawn_on, 'image')}, drawn regions replaced the automatic ones where they lay.")
    if study.uncorrected:
        sentences.append(disclosure(study))
    if not study.animals.empty:
        sentences.append(
            "Lengths, areas and counts were summed over each animal's images before ratios were taken, and the "
            "animal was the unit of analysis."
        )
    if study.comparisons["p"].notna().any():
        pairwise, overall = TEST_NAMES[study.options.test]
        if study.options.factors:
            sentences.append(
                "The effects of {} and {} and their interaction were tested by two-way ANOVA (type III).".format(
                    *study.options.factors
                )
            )
        if study.animals["group"].nunique() > 2:
            sentences.append(
                f"Groups were compared by {overall}, and in pairs by {pairwise} (two-sided) with "
                f"{study.options.correction.capitalize()}'s correction."
            )
        else:
            sentences.append(f"The groups were compared by {pairwise} (two-sided).")
        if any(column.is_ordinal for column in study.columns):
            sentences.append(
                "Grades were compared by ranks instead: Mann-Whitney for two groups, Kruskal-Wallis for more."
            )
    return " ".join(sentences)

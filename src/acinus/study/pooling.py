"""From images to animals to groups. Sums are pooled, and ratios come last."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from acinus.analyses.base import Analysis, Column, Distribution, Row, Sums
from acinus.study import statistics
from acinus.study.measuring import Measured
from acinus.study.options import StudyOptions
from acinus.study.outcome import Outcome
from acinus.study.samples import Sample


@dataclass(frozen=True)
class Study:
    """The results of a study, as pandas tables."""

    analysis: Analysis
    options: StudyOptions
    columns: list[Column]
    outcomes: Sequence[Outcome]
    images: pd.DataFrame
    animals: pd.DataFrame
    groups: pd.DataFrame
    comparisons: pd.DataFrame
    details: dict[str, pd.DataFrame]  # Further tables, such as chords or fields.
    uncorrected: "Study | None" = None  # The same study without manual corrections, if there are any.
    set_aside: list[str] = field(default_factory=list)  # New names of files that were in the way.
    unused_annotations: list[str] = field(default_factory=list)  # Files that are named after no image.
    follows_crash: bool = False  # The run before this one was killed.

    @property
    def leading_columns(self) -> list[Column]:
        """Up to the main measure."""
        return self.columns[: [column.name for column in self.columns].index(self.analysis.main_column.name) + 1]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "images": self.images,
            "animals": self.animals,
            "groups": self.groups,
            "comparisons": self.comparisons,
            **self.details,
        }


def pool(all_sums: Sequence[Sums]) -> dict[str, Any]:
    return {name: sum(sums[name] for sums in all_sums) for name in all_sums[0]} if all_sums else {}


def values_of(columns: Sequence[Column], sums: Sums, sample: Sample) -> Row:
    known = {**sums, "lung_volume_ml": sample.lung_volume_ml or math.nan}
    return {column.name: column.value(known) if sums else math.nan for column in columns}


def tabulate(
    analysis: Analysis, options: StudyOptions, samples: Mapping[str, Sample], outcomes: Sequence[Outcome]
) -> Study:
    """Groups and animals keep the order of `samples`."""
    columns = [
        c for c in analysis.columns() if not c.needs or any(getattr(sample, c.needs) for sample in samples.values())
    ]
    by_name = {outcome.image: outcome for outcome in outcomes}
    by_animal = defaultdict(list)
    for name, sample in samples.items():
        if sample.animal:
            by_animal[sample.animal].append(by_name[name])
    factors = list(next(iter(samples.values())).factors)
    images = pd.DataFrame([_image_row(outcome, samples[outcome.image], columns) for outcome in outcomes])
    animals = pd.DataFrame(
        [_animal_row(own, samples[own[0].image], columns) for own in by_animal.values()],
        columns=list(
            dict.fromkeys(
                [
                    "animal",
                    "group",
                    *factors,
                    "images",
                    "images_failed",
                    "message",
                    *(c.name for c in columns),
                ]
            )
        ),
    )
    details = _detail_tables(outcomes, samples)
    if analysis.distribution:
        units = by_animal or {outcome.image: [outcome] for outcome in outcomes}
        details[analysis.distribution.name] = _distribution_table(
            analysis.distribution, units, samples, "animal" if by_animal else "image"
        )
    if analysis.tests_homogeneity and (table := _homogeneity_table(images, analysis.main_column.name)) is not None:
        details["homogeneity"] = table
    return Study(
        analysis,
        options,
        columns,
        outcomes,
        images,
        animals,
        *_group_tables(animals, columns, options, factors),
        details,
    )


def tabulate_with_corrections(
    analysis: Analysis, options: StudyOptions, samples: Mapping[str, Sample], measured: Measured
) -> Study:
    study = tabulate(analysis, options, samples, measured.corrected)
    if not measured.corrections:
        return study
    plain = tabulate(analysis, options, samples, measured.automatic)
    edits = pd.DataFrame([{"image": image, **row} for image, own in measured.corrections.items() for row in own.rows()])
    without = {f"{name}_uncorrected": plain.tables[name] for name in ("images", "animals", "comparisons")}
    return replace(study, uncorrected=plain, details=study.details | {"corrections": edits} | without)


def _image_row(outcome: Outcome, sample: Sample, columns: Sequence[Column]) -> Row:
    return {
        "image": outcome.image,
        "animal": sample.animal,
        "group": sample.group,
        "status": outcome.status,
        "message": outcome.error or " ".join(flag.message for flag in outcome.flags),
        "flags": ";".join(dict.fromkeys(flag.code for flag in outcome.flags)),
        "mpp": outcome.scale.mean if outcome.scale else math.nan,
        **values_of(columns, outcome.sums, sample),
    }


def _pooled(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    # In order of name, so that the order of the sheet cannot change the last digit.
    return pool([outcome.sums for outcome in sorted(outcomes, key=lambda o: o.image) if not outcome.error])


def _animal_row(outcomes: Sequence[Outcome], sample: Sample, columns: Sequence[Column]) -> Row:
    failed = sum(bool(outcome.error) for outcome in outcomes)
    return {
        **sample.factors,
        "animal": sample.animal,
        "group": sample.group,
        "images": len(outcomes) - failed,
        "images_failed": failed,
        "message": f"{failed} of {len(outcomes)} images could not be measured or were excluded." if failed else "",
        **values_of(columns, _pooled(outcomes), sample),
    }


def split(table: pd.DataFrame, by: str, measure: str) -> statistics.Groups:
    named = table[table[by] != ""].groupby(by, sort=False)[measure]
    return {str(name): values.dropna().to_numpy(float) for name, values in named}


def _group_tables(
    animals: pd.DataFrame, columns: Sequence[Column], options: StudyOptions, factors: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    summaries, comparisons = [], []
    for column in (column for column in columns if not column.is_text):
        groups = split(animals, "group", column.name)
        summaries += [
            {"measure": column.name, "group": name, **statistics.describe(values)} for name, values in groups.items()
        ]
        if column.compared:
            is_two_way = factors and not column.is_ordinal
            rows = (
                statistics.two_way(animals[column.name], *(animals[factor] for factor in factors)) if is_two_way else []
            )
            rows += statistics.compare_groups(
                groups, "ranks" if column.is_ordinal else options.test, options.correction
            )
            comparisons += [{"measure": column.name, "group": "", "reference": "", "note": "", **row} for row in rows]
    return pd.DataFrame(summaries, columns=statistics.GROUP_COLUMNS), pd.DataFrame(
        comparisons, columns=statistics.COMPARISON_COLUMNS
    )


def _detail_tables(outcomes: Sequence[Outcome], samples: Mapping[str, Sample]) -> dict[str, pd.DataFrame]:
    rows: dict[str, list[Row]] = defaultdict(list)
    for outcome in outcomes:
        sample = samples[outcome.image]
        for name, table in outcome.tables.items():
            rows[name] += [
                {"image": outcome.image, "animal": sample.animal, "group": sample.group, **row} for row in table
            ]
    return {name: pd.DataFrame(table) for name, table in rows.items()}


def _distribution_table(
    distribution: Distribution,
    units: Mapping[str, Sequence[Outcome]],
    samples: Mapping[str, Sample],
    unit: str,
) -> pd.DataFrame:
    rows = []
    for name, outcomes in units.items():
        counts, group = (
            np.trim_zeros(_pooled(outcomes).get(distribution.name, []), "b"),
            samples[outcomes[0].image].group,
        )
        edges = np.arange(len(counts) + 1) * distribution.bin_width
        rows += [
            (name, group, *entry)
            for entry in zip(edges[:-1], edges[1:], np.divide(counts, np.sum(counts)), strict=True)
        ]
    return pd.DataFrame(rows, columns=[unit, "group", "from_um", "to_um", "share"])


def _homogeneity_table(images: pd.DataFrame, measure: str) -> pd.DataFrame | None:
    rows = [
        {"group": group, **row}
        for group, own in images.groupby("group", sort=False)
        for row in statistics.homogeneity(split(own, "animal", measure))
    ]
    return pd.DataFrame(rows) if rows else None

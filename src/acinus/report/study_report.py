"""report.html, and the other files that sum up a study."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from acinus.report import wording
from acinus.report.figures import study_figures
from acinus.report.page import embedded, render_page, table_view
from acinus.report.tables import study_workbook, to_csv
from acinus.report.wording import counted, number
from acinus.study.outcome import Outcome, SavedPicture
from acinus.study.pooling import Study

# Beyond this a report is slow to open, and too large to send.
PICTURE_BYTES = 40_000_000
BLANK_SHEET = "samples-to-fill-in.csv"
CORRECTIONS = {
    "image": "Image",
    "who": "By",
    "when": "When (UTC)",
    "action": "Action",
    "name": "Class",
    "reason": "Reason",
    "blinded": "Blinded",
}
ALSO_SHOWN = ("label", "confidence", "parenchyma_area_mm2")
NAMES = {"image": "Image", "animal": "Animal", "group": "Group"}
TESTS = {
    "measure": "Measure", "test": "Test", "group": "Group", "reference": "Against", "difference": "Difference",
    "ci_low": "95% from", "ci_high": "95% to", "p": "p", "p_adjusted": "Adjusted p", "note": "Note",
}  # fmt: skip
HOMOGENEITY = {
    "group": "Group",
    "animal": "Animal",
    "reference": "Against",
    "difference": "Difference",
    "p": "p",
    "note": "Note",
}


class ScaleBar(NamedTuple):
    text: str
    percent: float


@dataclass(frozen=True)
class Card:
    image: str
    label: str
    facts: str
    warnings: str
    notes: str
    pictures: list[tuple[SavedPicture, str, ScaleBar | None]]


def study_files(study: Study, root: Path, drawn_on: int, notice: str) -> dict[str, bytes]:
    """By name. `root` is the results folder, which already holds each image's pictures."""
    figures = study_figures(study)
    files = {f"{name}.csv": to_csv(table) for name, table in study.tables.items()} | figures
    files["results.xlsx"] = study_workbook(study)
    files["report.html"] = _report(study, figures, root, drawn_on, notice)
    if not study.options.samples:
        files[BLANK_SHEET] = to_csv(study.images[["image", "animal", "group"]].assign(mpp=""))
    return files


def scale_bar(width_um: float) -> ScaleBar | None:
    if math.isnan(width_um):
        return None
    decade = 10 ** math.floor(math.log10(width_um / 4))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= width_um / 4)
    return ScaleBar(f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm", round(100 * length / width_um, 2))


def _report(study: Study, figures: Mapping[str, bytes], root: Path, drawn_on: int, notice: str) -> bytes:
    main, (failed, excluded) = (
        study.analysis.main_column,
        (int(study.images["status"].eq(s).sum()) for s in ("failed", "excluded")),
    )
    plots = {Path(name).stem: embedded(data, "svg+xml") for name, data in figures.items() if name.endswith(".svg")}
    values = {column.name: column.heading for column in study.columns if column.compared or column.name in ALSO_SHOWN}
    to_check = study.images.assign(message=[outcome.warnings for outcome in study.outcomes])
    to_check = to_check[to_check["message"] != ""].sort_values("status", kind="stable")
    trouble = {
        "could not be measured": failed,
        "flagged for you to check": len(to_check) - failed - excluded,
        "excluded": excluded,
    }
    sizes = {
        "image": len(study.images),
        "animal": len(study.animals),
        "group": study.groups["group"].nunique(),
    }
    cards = _cards(study, root)
    return render_page(
        "study.html",
        title=study.analysis.title,
        subtitle=" · ".join(
            [*(counted(count, noun) for noun, count in sizes.items() if count), date.today().isoformat()]
        ),
        notice=f"{notice} {wording.unused_annotations(study)}".strip(),
        main=main,
        has_animals=not study.animals.empty,
        main_figure=plots.pop(main.name, None),
        other_figures=plots,
        findings=wording.findings(study),
        summary=table_view(
            study.groups[study.groups["measure"] == main.name],
            {
                "group": "Group",
                "n": "Animals",
                "mean": f"Mean ({main.unit})" if main.unit else "Mean",
                "sd": "SD",
                "ci_low": "95% from",
                "ci_high": "95% to",
            },
        ),
        to_check=table_view(to_check, {**NAMES, "status": "Status", "message": "Why"}),
        to_check_text="; ".join(f"{counted(count, 'image')} {what}" for what, count in trouble.items() if count),
        animals=table_view(study.animals, {**NAMES, "images": "Images", **values, "message": "Note"}),
        images=table_view(study.images, NAMES | values),
        comparisons=table_view(study.comparisons.replace({"measure": values}), TESTS),
        homogeneity=table_view(study.details["homogeneity"], HOMOGENEITY) if "homogeneity" in study.details else None,
        cards=cards,
        corrections=table_view(study.details["corrections"], CORRECTIONS) if study.uncorrected else None,
        disclosure=wording.disclosure(study),
        uncorrected_findings=wording.findings(study.uncorrected)
        if study.uncorrected and not study.groups.empty
        else [],
        changes=table_view(_changes(study), {**NAMES, "with": f"{main.heading}, corrected", "without": "Uncorrected"}),
        triage=study.analysis.triage,
        not_shown=len(study.images) - failed - excluded - len(cards),
        methods=wording.methods(study, drawn_on),
        definitions=table_view(
            pd.DataFrame(
                [(c.heading, c.name, c.meaning) for c in study.columns],
                columns=["heading", "name", "meaning"],
            ),
            {"heading": "Measure", "name": "Column", "meaning": "Meaning"},
        ),
    )


def _changes(study: Study) -> pd.DataFrame:
    if not study.uncorrected:
        return pd.DataFrame()
    main = study.analysis.main_column.name
    both = study.images.assign(**{"with": study.images[main], "without": study.uncorrected.images[main]})
    return both[both["image"].isin(study.details["corrections"]["image"])]


def _cards(study: Study, root: Path) -> list[Card]:
    cards, room = [], PICTURE_BYTES
    measured = [pair for pair in zip(study.outcomes, study.images.to_dict("records"), strict=True) if not pair[0].error]
    main, triage = study.analysis.main_column.name, study.analysis.triage
    for outcome, row in sorted(measured, key=lambda pair: -pair[1][main] if triage else not pair[0].warnings):
        pictures = [
            (p, embedded((root / p.file).read_bytes(), "jpeg"), scale_bar(p.width_um)) for p in outcome.pictures
        ]
        room -= sum(len(source) for _, source, _ in pictures)
        if room < 0:
            break
        notes = " ".join(flag.message for flag in outcome.flags if not flag.serious)
        cards.append(
            Card(outcome.image, row.get("label", ""), _facts(study, outcome, row), outcome.warnings, notes, pictures)
        )
    return cards


def _facts(study: Study, outcome: Outcome, row: Mapping[str, Any]) -> str:
    facts = [
        f"{column.label} {number(row[column.name])} {column.unit}"
        for column in study.leading_columns
        if not column.is_text
    ]
    facts += [f"{name} {row[name]}" for name in ("animal", "group") if row[name]]
    if outcome.scale:
        facts.append(f"{outcome.scale.mean:.4g} µm a pixel, from {outcome.scale.origin}")
    return " · ".join(facts)

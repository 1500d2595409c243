"""The agreement report."""

from datetime import date
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acinus.agreement.ratings import PROGRAM
from acinus.agreement.statistics import bland_altman
from acinus.agreement.tables import RATERS_MEAN, Agreement
from acinus.report.figures import COLOURS, as_files, house_style
from acinus.report.page import embedded, render_page, table_view
from acinus.report.tables import to_csv, to_workbook
from acinus.report.wording import number
from acinus.study.folder import ResultsFolder

MOST_PANELS = 3
SECTIONS = {
    "summary": (
        "Summary",
        "Means over pairs. Acinus does as well as a person if its rows match those between raters.",
    ),
    "rejection": (
        "Rejecting fields",
        "Under majority, Acinus is right if most raters agree with it; ties are left out. Under any, one rater is "
        "enough.",
    ),
    "detections": (
        "Finding regions",
        "By region, a find is right if the reference agrees with it. By pixel, every pixel counts. Areas are those "
        "of the regions that both found.",
    ),
    "outlines": (
        "Masks and regions",
        "The Hausdorff distance is the farthest that either outline strays from the other.",
    ),
    "thresholds": (
        "Fitted clean-up thresholds",
        "Each animal is scored with thresholds fitted on the others. Errors are mean squared differences from the "
        "raters' mean count. If the held-out error is lower, use the last row in later runs with --settings "
        "settings.toml.",
    ),
    "overall": ("All raters at once", "On the subjects that all of them rated."),
    "pairs": (
        "Each pair",
        "Bias is the rater minus the reference, and its limits hold 95% of the differences. ICC is for absolute "
        "agreement, ICC(2,1).",
    ),
}
HEADINGS = {
    "measure": "Measure", "kind": "Between", "who": "Among", "image": "Image", "animal": "Animal", "layer": "Layer",
    "rater": "Rater", "reference": "Reference", "rule": "Rule", "n": "n", "precision": "Precision", "recall": "Recall",
    "f1": "F1", "exact": "Exact", "within_one": "Within one", "kappa": "Cohen's κ", "kappa_linear": "κ, linear",
    "kappa_quadratic": "κ, quadratic", "fleiss_kappa": "Fleiss' κ", "fleiss_kappa_linear": "κ, linear",
    "fleiss_kappa_quadratic": "κ, quadratic", "icc": "ICC", "bias": "Bias", "limit_low": "Lower limit",
    "limit_high": "Upper limit", "dice": "Dice", "accuracy": "Accuracy", "hausdorff_um": "Hausdorff (µm)",
    "smallest_airspace_um2": "Smallest airspace (µm²)", "largest_free_cell_um2": "Largest free cell (µm²)",
    "right": "Right", "wrong": "Wrong", "missed": "Missed", "region_sensitivity": "Sensitivity, regions",
    "region_ppv": "PPV, regions", "region_dice": "Dice, regions", "area_spearman": "Spearman, areas",
    "pixel_sensitivity": "Sensitivity, pixels", "pixel_specificity": "Specificity, pixels", "pixel_ppv": "PPV, pixels",
    "pixel_dice": "Dice, pixels",
    "error_before": "Error before", "error_held_out": "Error, held out",
}  # fmt: skip


def write_agreement(agreement: Agreement, folder: ResultsFolder, inputs: list[Path]) -> None:
    files = {f"{name}.csv": to_csv(table) for name, table in agreement.tables.items()}
    with house_style():
        for measure, table in agreement.ratings.items():
            if measure != "verdict" and table.shape[1] > 1:
                files |= as_files(f"bland-altman-{measure}", _bland_altman_plots(measure, table))
    files["agreement.xlsx"] = to_workbook(agreement.tables)
    files["report.html"] = render_page(
        "agreement.html",
        title="Agreement",
        subtitle=" ".join([date.today().isoformat(), agreement.note]),
        notice="",
        sections=[
            (*SECTIONS[name], table_view(agreement.tables[name], HEADINGS))
            for name in SECTIONS
            if name in agreement.tables
        ],
        plots=[embedded(data, "svg+xml") for name, data in files.items() if name.endswith(".svg")],
    )
    if agreement.settings_file:
        files["settings.toml"] = agreement.settings_file.encode()
    folder.write(files)
    folder.remove_stale(inputs=[*inputs, folder.root / "settings.toml"])  # Later runs may use those settings.


def _bland_altman_plots(measure: str, table: pd.DataFrame) -> Figure:
    people = table.drop(columns=PROGRAM, errors="ignore")
    pairs = [(people[rater], people.iloc[:, 0]) for rater in people.columns[1:]]
    if PROGRAM in table:
        pairs.insert(0, (table[PROGRAM], people.mean(axis=1).rename(RATERS_MEAN if pairs else people.columns[0])))
    pairs = pairs[:MOST_PANELS]
    figure = Figure((3.5 * len(pairs), 3), layout="constrained")
    for axes, (values, reference) in zip(
        figure.subplots(1, len(pairs), sharey=True, squeeze=False)[0], pairs, strict=True
    ):
        _bland_altman_plot(axes, measure, values, reference)
    return figure


def _bland_altman_plot(axes: Axes, measure: str, values: pd.Series, reference: pd.Series) -> None:
    both = values.notna() & reference.notna()
    axes.set(title=f"{values.name} − {reference.name}", xlabel=f"Mean of the two ({measure})", ylabel="Difference")
    if not both.any():
        return
    values, reference = values[both], reference[both]
    # Counts repeat, so a dot's area shows how many fields it stands for.
    dots = pd.DataFrame({"x": (values + reference) / 2, "y": values - reference}).value_counts()
    x, y = zip(*dots.index, strict=True)
    axes.scatter(
        x,
        y,
        s=14 + 200 * (dots - 1) / dots.max(),
        color=COLOURS[0],
        alpha=0.6,
        linewidths=0,
    )
    lines = bland_altman(values.to_numpy(), reference.to_numpy())
    for name, style in (("bias", "-"), ("limit_low", "--"), ("limit_high", "--"))[: 3 if both.sum() > 1 else 1]:
        axes.axhline(lines[name], color="black", linestyle=style, linewidth=0.8)
        axes.text(
            1,
            lines[name],
            f" {number(lines[name])}",
            transform=axes.get_yaxis_transform(),
            va="center",
            fontsize=8,
        )

"""Figures for a paper, as SVG with editable text and as 300-dpi PNG."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from acinus.analyses.base import Column, Distribution
from acinus.report.wording import p_phrase
from acinus.study.pooling import Study, split
from acinus.study.statistics import Groups, describe

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
MOST_BRACKETS = 3
PANELS_ACROSS = 3


@contextmanager
def house_style() -> Iterator[None]:
    style: Any = {
        "font.size": 9, "axes.spines.top": False, "axes.spines.right": False, "svg.fonttype": "none",
        "text.parse_math": False, "svg.hashsalt": "acinus", "legend.frameon": False,
    }  # fmt: skip
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The SVG keeps the text.
        yield


def as_files(name: str, figure: Figure) -> dict[str, bytes]:
    svg, png = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    figure.set_layout_engine("none")  # The layout is already found.
    figure.savefig(png, format="png", dpi=300, pil_kwargs={"compress_level": 2})
    return {f"figures/{name}.svg": svg.getvalue(), f"figures/{name}.png": png.getvalue()}


def study_figures(study: Study) -> dict[str, bytes]:
    main = study.analysis.main_column
    others = [column for column in study.columns if column.compared and column.name != main.name]
    if study.images[main.name].isna().all() or (study.analysis.triage and study.animals.empty):
        return {}
    with house_style():
        width = max(3.4, 1.2 + 0.95 * len(_dots(study, main)))
        figure = Figure((width, 3.4), layout="constrained")
        _dot_plot(figure.subplots(), study, main)
        files = as_files(main.name, figure)
        if others and not study.groups.empty:
            files |= as_files("other-measures", _panels(study, others, width))
        if study.analysis.distribution:
            files |= as_files(study.analysis.distribution.name, _distribution_plot(study, study.analysis.distribution))
    return files


def _dots(study: Study, column: Column) -> Groups:
    if study.animals.empty:
        return {"Images": study.images[column.name].dropna().to_numpy(float)}
    return split(study.animals.assign(group=study.animals["group"].replace("", "Animals")), "group", column.name)


def _panels(study: Study, columns: Sequence[Column], width: float) -> Figure:
    across = min(len(columns), PANELS_ACROSS if width < 4.5 else 2)
    down = math.ceil(len(columns) / across)
    figure = Figure((across * width * 0.85, down * 2.7), layout="constrained")
    for index, column in enumerate(columns, 1):
        _dot_plot(figure.add_subplot(down, across, index), study, column)
    return figure


def _dot_plot(axes: Axes, study: Study, column: Column) -> None:
    """One dot for an animal, with the mean and its SD."""
    groups = _dots(study, column)
    for place, (values, colour) in enumerate(zip(groups.values(), cycle(COLOURS))):
        ranks = np.argsort(np.argsort(values))
        aside = ((ranks * 0.618 + 0.5) % 1 - 0.5) * 0.36  # Neighbours in value land far apart.
        axes.plot(
            place + aside,
            values,
            "o",
            color=colour,
            alpha=0.85,
            markersize=6,
            markeredgecolor="white",
            markeredgewidth=0.5,
            clip_on=False,
        )
        if len(values) > 1 and not study.animals.empty:
            summary = describe(values)
            axes.plot([place - 0.27, place + 0.27], [summary["mean"]] * 2, color="black", linewidth=1.4)
            axes.errorbar(place, summary["mean"], summary["sd"], color="black", linewidth=0.8, capsize=4)
    axes.set_xticks(
        range(len(groups)),
        [f"{textwrap.fill(name, 13, max_lines=3)}\nn = {len(values)}" for name, values in groups.items()],
    )
    axes.set(xlim=(-0.6, len(groups) - 0.4), ylabel=column.heading)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    top = max(axes.get_ylim()[1], 1e-6)
    tests = study.comparisons
    pairs = tests[(tests["measure"] == column.name) & tests["p_adjusted"].notna()]
    level = top * 1.04
    if len(pairs) <= MOST_BRACKETS:
        for pair in pairs.itertuples():
            left, right = list(groups).index(pair.reference), list(groups).index(pair.group)
            axes.plot(
                [left, left, right, right],
                [level - 0.02 * top, level, level, level - 0.02 * top],
                color="black",
                linewidth=0.8,
            )
            axes.text(
                (left + right) / 2,
                level + 0.01 * top,
                p_phrase(pair.p_adjusted),
                ha="center",
                va="bottom",
                fontsize=8,
            )
            level += 0.11 * top
    axes.set_ylim(0, level)


def _distribution_plot(study: Study, distribution: Distribution) -> Figure:
    """Each animal counts alike within its group."""
    table = study.details[distribution.name]
    figure = Figure((4.8, 3.2), layout="constrained")
    axes, reach, curves, names = figure.subplots(), distribution.bin_width, [], []
    colours = dict(zip(study.animals["group"].unique(), cycle(COLOURS)))
    for name, own in table.groupby("group", sort=False):
        shares = own.groupby("to_um")["share"].sum() / own.iloc[:, 0].nunique()
        curves.append(
            axes.stairs(
                100 * shares.to_numpy(),
                [0, *shares.index],
                color=colours.get(name, COLOURS[0]),
                linewidth=1.4,
            )
        )
        names.append(name)
        reach = max(reach, shares.index[min(np.searchsorted(shares.cumsum(), 0.99), len(shares) - 1)])
    axes.set(
        xlim=(0, reach),
        xlabel=distribution.heading,
        ylabel=f"Share in each {distribution.bin_width:g} µm (%)",
    )
    if any(names):
        axes.legend(curves, names)
    return figure

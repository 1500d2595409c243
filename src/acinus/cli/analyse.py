"""`acinus mli`, and every other analysis."""

import gc
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acinus.analyses import analysis_named
from acinus.api import run_study
from acinus.cli.options import add_inputs, add_settings, given_settings
from acinus.cli.terminal import progress_bar, say, show_table
from acinus.study.folder import RESUMES
from acinus.study.options import StudyOptions
from acinus.study.samples import listed

if TYPE_CHECKING:
    from acinus.study.pooling import Study

MOST_ROWS = 24
SOME_FAILED = 1


def configure(parser: ArgumentParser, name: str) -> None:
    add_inputs(parser)
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="DIR", help="the folder for the results")
    parser.add_argument("--settings", type=Path, metavar="TOML", help="a file of any of the options below")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="measure on this Dask cluster, such as tcp://head:8786")
    add_settings(parser, "the study", StudyOptions)
    add_settings(parser, "the measurement", analysis_named(name).settings_type)
    parser.set_defaults(run=run)


def run(given: Namespace) -> int:
    values = given_settings(given, StudyOptions, analysis_named(given.command).settings_type)
    values |= {"settings": given.settings, "scheduler": given.scheduler}
    return measure_and_show(given.command, given.inputs, given.output, **values)


def measure_and_show(name: str, inputs: Sequence[Path], output: Path, **values: Any) -> int:
    gc.set_threshold(
        50_000
    )  # Loading libraries makes many objects and no garbage. The large arrays are in the workers.
    try:
        with progress_bar("Measuring") as advance:
            study = run_study(name, inputs, output, progress=advance, **values)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(RESUMES) from None
    _show(study, output)
    return SOME_FAILED if any(outcome.status == "failed" for outcome in study.outcomes) else 0


def _show(study: "Study", output: Path) -> None:
    from acinus.report.study_report import BLANK_SHEET
    from acinus.report.wording import counted, findings, number, unused_annotations

    main = study.analysis.main_column
    table, names = (study.images, ["image"]) if study.animals.empty else (study.animals, ["animal", "group", "images"])
    shown = study.leading_columns
    if study.analysis.triage:
        table = table.sort_values(main.name, ascending=False)
    rows = table[[*names, *(column.name for column in shown)]].head(MOST_ROWS).to_numpy().tolist()
    show_table(
        [*map(str.capitalize, names), *(column.heading for column in shown)], [list(map(number, row)) for row in rows]
    )
    if len(table) > MOST_ROWS:
        say(f"... and {len(table) - MOST_ROWS} more.")
    for finding in findings(study):
        say(finding, "bold")
    failures = defaultdict(list)
    for outcome in study.outcomes:
        if outcome.error:
            failures[outcome.error].append(outcome.image)
    for error, images in list(failures.items())[:MOST_ROWS]:
        say(f"Not measured: {listed(images)}. {error}", "red")
    if flagged := [outcome.image for outcome in study.outcomes if not outcome.error and outcome.warnings]:
        say(f"Check {counted(len(flagged), 'flagged image')} in the report: {listed(flagged)}.", "yellow")
    if study.unused_annotations:
        say(unused_annotations(study), "yellow")
    if study.follows_crash:
        say("The last run in this folder was cut short. This one went on from there.")
    if reused := sum(outcome.is_reused for outcome in study.outcomes):
        say(f"Unchanged, so not measured again: {counted(reused, 'image')} of {len(study.outcomes):,}.")
    if study.set_aside:
        say(
            f"Files that Acinus did not write, or that you changed, are kept as: {listed(study.set_aside)}.",
            "yellow",
        )
    if not study.options.samples:
        say(f"Sheet to fill in: {output / BLANK_SHEET}")
    say(f"Report: {output / 'report.html'}")

"""`acinus agree`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from acinus.agreement import agree
from acinus.agreement.options import AgreementOptions
from acinus.agreement.page import HEADINGS, SECTIONS
from acinus.cli.options import add_settings, given_settings
from acinus.cli.terminal import say, show_table
from acinus.report.page import table_view

SHOWN = ("summary", "rejection", "detections", "outlines", "thresholds")
LEFT_TO_THE_REPORT = (
    "kappa_linear",
    "kappa_quadratic",
    "limit_low",
    "limit_high",
    "pixel_sensitivity",
    "pixel_ppv",
    "area_spearman",
)


def configure(parser: ArgumentParser, name: str) -> None:
    parser.add_argument(
        "raters", nargs="+", type=Path, metavar="RATER", help="a rater's sheet, or folder of masks or regions"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="the folder for the report and all tables")
    add_settings(parser, "the comparison", AgreementOptions)
    parser.set_defaults(run=run)


def run(given: Namespace) -> int:
    agreement = agree(given.raters, given.output, **given_settings(given, AgreementOptions))
    headings = {name: heading for name, heading in HEADINGS.items() if name not in LEFT_TO_THE_REPORT}
    for name in SHOWN:
        if name in agreement.tables:
            view = table_view(agreement.tables[name], headings)
            say(SECTIONS[name][0], "bold")
            show_table(view.headings, view.rows)
    if agreement.note:
        say(agreement.note)
    if agreement.settings_file:
        say(f"Fitted settings: {given.output / 'settings.toml'}")
    say(f"Report: {given.output / 'report.html'}" if given.output else "Give -o DIR for all statistics and the plots.")
    return 0

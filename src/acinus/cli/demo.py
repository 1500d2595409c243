"""`acinus demo`."""

import sys
import webbrowser
from argparse import ArgumentParser, Namespace
from pathlib import Path

from acinus.cli.analyse import measure_and_show
from acinus.cli.terminal import progress_bar, say
from acinus.simulate.study import DEMOS, study_files
from acinus.study.folder import SIMULATED, writing_results

NOTICE = "These lungs are simulated. They show how Acinus works, and say nothing about any real animal."


def configure(parser: ArgumentParser, name: str) -> None:
    parser.add_argument("analysis", nargs="?", choices=list(DEMOS), default="mli", help="(default: %(default)s)")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("acinus-demo"), metavar="DIR", help="(default: %(default)s)"
    )
    parser.set_defaults(run=run)


def run(given: Namespace) -> int:
    say(NOTICE)
    with writing_results(given.output / SIMULATED) as study, progress_bar("Simulating"):
        study.write(dict(study_files(DEMOS[given.analysis])))
        study.remove_stale()
    slides, sheet = given.output / SIMULATED / "slides", given.output / SIMULATED / "animals.csv"
    say(f"Running: acinus {given.analysis} {slides} --samples {sheet} -o {given.output}")
    status = measure_and_show(given.analysis, [slides], given.output, samples=sheet, notice=NOTICE)
    if sys.stdout.isatty():
        webbrowser.open((given.output / "report.html").absolute().as_uri())
    return status

"""`acinus train`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from acinus.cli.options import add_inputs, add_settings, given_settings
from acinus.cli.terminal import progress_bar, say, show_table
from acinus.training import SUMMARIES, train, trainer_named


def configure(parser: ArgumentParser, name: str) -> None:
    kinds = parser.add_subparsers(dest="kind", metavar="KIND", required=True)
    for kind, summary in SUMMARIES.items():
        command = kinds.add_parser(kind, help=summary, description=summary, allow_abbrev=False)
        add_inputs(command)
        command.add_argument(
            "-o", "--output", required=True, type=Path, metavar="MODEL", help="the model file to write"
        )
        add_settings(command, "training", trainer_named(kind).options)
    parser.set_defaults(run=run)


def run(given: Namespace) -> int:
    options = given_settings(given, trainer_named(given.kind).options)
    with progress_bar("Training") as advance:
        card = train(given.kind, given.inputs, given.output, progress=lambda done: advance(done, 1), **options)
    say(f"Method: {card.get('description', card['method'])}", "bold")
    if scores := card["held_out"]:
        first, *names = scores[0]
        rows = ([name, *("–" if row[name] is None else row[name] for row in scores)] for name in names)
        show_table(["", *(row[first] for row in scores)], rows)
    say(card["note"])
    say(f"Model: {given.output}")
    return 0

"""The `acinus` command. Only the chosen command's module is imported."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from acinus.analyses import SUMMARIES
from acinus.errors import AcinusError
from acinus.version import __version__

# Each command's module in this package, and its line of help.
COMMANDS = {
    "demo": ("demo", "simulate a small study, measure it and show the report"),
    "info": ("info", "size, scenes and pixel size of images"),
    **{name: ("analyse", summary) for name, summary in SUMMARIES.items()},
    "train": ("train", "train a model on your own images"),
    "review": ("review", "in the browser: run a study, inspect and correct it, count by hand"),
    "agree": ("agree", "agreement between raters, and with Acinus"),
}
COULD_NOT_START, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # Not every console has µ.
    atexit.register(gc.freeze)  # Or Python searches all that the libraries made for cycles, for half a second.
    parser = argparse.ArgumentParser(
        prog="acinus", description="Lung slides and microscope photos in, numbers for each animal out."
    )
    parser.add_argument("--version", action="version", version=f"acinus {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    try:
        for name, (module, summary) in COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
            if arguments[:1] == [name]:
                import_module(f"{__name__}.{module}").configure(command, name)
        given = parser.parse_args(arguments)
        if given.command is None:
            parser.print_help()
            return COULD_NOT_START
        return int(given.run(given))
    except AcinusError as error:
        print(f"acinus: {error}", file=sys.stderr)
        return COULD_NOT_START
    except KeyboardInterrupt as stop:
        print("acinus: Stopped before the end.", *stop.args, file=sys.stderr)
        return INTERRUPTED

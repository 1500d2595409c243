"""`acinus review`."""

import sys
import webbrowser
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

import cv2

from acinus.review.server import serve


def configure(parser: ArgumentParser, name: str) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, metavar="DIR", help="a results folder; leave it out to start a new study"
    )
    parser.add_argument("--port", type=int, default=0, help="(default: any free one)")
    parser.set_defaults(run=run)


def run(given: Namespace) -> int:
    def announce(link: str) -> None:
        print(f"Open {link}\nStop with Ctrl-C.", flush=True)
        if sys.stdout.isatty():
            webbrowser.open(link)

    cv2.setNumThreads(1)
    with suppress(KeyboardInterrupt):
        serve(given.folder, given.port, announce)
    return 0

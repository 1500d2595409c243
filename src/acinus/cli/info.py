"""`acinus info`."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from acinus.cli.options import add_inputs
from acinus.cli.terminal import say, show_table
from acinus.images.facts import describe_images


def configure(parser: ArgumentParser, name: str) -> None:
    add_inputs(parser)
    parser.add_argument("--json", action="store_true", help="print a list of objects instead of a table")
    parser.set_defaults(run=run)


def run(given: Namespace) -> int:
    images = describe_images(given.inputs)
    unread = [image for image in images if image["error"]]
    if given.json:
        print(json.dumps(images, indent=1))
    else:
        show_table(
            ["Image", "Format", "Pixels", "µm a pixel", "From"],
            [_row(image) for image in images if not image["error"]],
        )
        for image in unread:
            say(f"{image['image']}: {image['error']}", "red")
    return 1 if unread else 0


def _row(image: dict[str, Any]) -> list[str]:
    sizes = dict.fromkeys(f"{image[axis]:.4g}" for axis in ("mpp_x", "mpp_y") if image[axis])
    pixels = f"{image['width']:,} × {image['height']:,}"
    return [
        image["image"],
        image["format"],
        pixels,
        " × ".join(sizes) or "unknown",
        image["mpp_source"] or "give --mpp",
    ]

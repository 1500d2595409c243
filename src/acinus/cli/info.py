"""`acinus info`."""

import json
from argparse import ArgumentParser, Namespace
from contextlib import closing
from typing import Any

from acinus.cli.options import add_inputs
from acinus.cli.terminal import say, show_table
from acinus.errors import AcinusError
from acinus.images.files import ImageFile, find_images, open_source

FACTS = ("format", "width", "height", "scenes", "planes", "mpp", "mpp_x", "mpp_y", "mpp_source", "error")


def configure(parser: ArgumentParser, name: str) -> None:
    add_inputs(parser)
    parser.add_argument("--json", action="store_true", help="print a list of objects instead of a table")
    parser.set_defaults(run=run)


def run(given: Namespace) -> int:
    images = [{"image": file.name, **dict.fromkeys(FACTS), **_facts(file)} for file in find_images(given.inputs)]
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


def _facts(file: ImageFile) -> dict[str, Any]:
    try:
        with closing(open_source(file.path, file.scene)) as source:
            full, scale = source.levels[0], source.scale
    except AcinusError as error:
        return {"error": str(error)}
    facts = {
        "format": source.format,
        "width": full.width,
        "height": full.height,
        "scenes": source.scenes,
        "planes": source.planes,
    }
    return facts | (
        {"mpp": scale.mean, "mpp_x": scale.x, "mpp_y": scale.y, "mpp_source": scale.origin} if scale else {}
    )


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

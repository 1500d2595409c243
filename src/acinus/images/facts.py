"""What can be told of images without decoding them."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from acinus.errors import AcinusError
from acinus.images.files import ImageFile, find_images
from acinus.images.opening import open_source

FACTS = ("format", "width", "height", "scenes", "planes", "mpp", "mpp_x", "mpp_y", "mpp_source", "error")


def describe_images(inputs: Sequence[Path]) -> list[dict[str, Any]]:
    return [{"image": file.name, **dict.fromkeys(FACTS), **_facts(file)} for file in find_images(inputs)]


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

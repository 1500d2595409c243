"""What the readers of annotation files share: basic shapes, and the limits on a file."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from defusedxml import ElementTree

from acinus.images.grid import Array
from acinus.images.regions import Shape, valid_area

Drawn = Iterator[tuple[str, Shape]]  # The class name, as written, and geometry of each object.

MAX_FILE_BYTES = 200_000_000
MAX_VERTICES = 2_000_000
ELLIPSE_VERTICES = 256
# An outline this many times as long as it is wide may cross itself so often that a repair takes hours.
LONGEST_TANGLE = 200


class UnusableError(Exception):
    """The message continues a sentence that starts with the file's name."""


def check_bytes(count: int) -> None:
    if count > MAX_FILE_BYTES:
        raise UnusableError(f"is larger than the limit of {MAX_FILE_BYTES // 10**6} MB.")


def check_vertices(count: int) -> None:
    if count > MAX_VERTICES:
        raise UnusableError(f"has more than the limit of {MAX_VERTICES:,} vertices. Export fewer or simpler regions.")


def parse_xml(data: bytes, elements_a_vertex: int) -> Element:
    check_vertices((data.count(b"<") - data.count(b"</")) // elements_a_vertex)
    root: Element = ElementTree.fromstring(data)
    return root


def number(text: str | None) -> float:
    """Windows programs write the decimal mark of the computer's language."""
    if text is None:
        raise ValueError("a coordinate is missing")
    return float(text.replace(",", "."))


def polygon(points: Array) -> Shape:
    return shapely.Polygon(points if len(points) > 2 else None)


def line(points: Array) -> Shape:
    return shapely.LineString(points if len(points) > 1 else None)


def ellipse(corners: Array) -> Shape:
    """The one that fills the box around `corners`."""
    low, high = corners.min(axis=0), corners.max(axis=0)
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_VERTICES, endpoint=False)
    return shapely.Polygon((low + high) / 2 + (high - low) / 2 * np.c_[np.cos(angles), np.sin(angles)])


def rectangle(corners: Array) -> Shape:
    return shapely.box(*corners.min(axis=0), *corners.max(axis=0))


def enclosed(shape: Shape) -> Shape:
    """The area within an outline that nobody has checked yet."""
    if not (np.abs(shapely.get_coordinates(shape)) < 1e9).all():
        raise ValueError("a coordinate is not a pixel position")
    rings = shapely.get_rings(shapely.get_parts(shapely.get_parts(shape)))
    widths = np.ptp(shapely.bounds(rings).reshape(-1, 2, 2), axis=1).max(axis=1)
    if (shapely.length(rings) > LONGEST_TANGLE * widths).any() and not shape.is_valid:
        raise UnusableError("has an outline that is a tangle of crossing lines. Draw it again.")
    return valid_area(shape)

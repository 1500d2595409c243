"""Outlines from a mask."""

import cv2
import numpy as np
import shapely

from acinus.images.grid import Array, Grid
from acinus.images.regions import Region, Shape, polygons_in, valid_area
from acinus.parallel import map_in_order
from acinus.tissue.components import Components

PARTS_AT_ONCE = 64


def trace(mask: Array, grid: Grid, name: str, threads: int = 1) -> list[Region]:
    """A region for each connected part of a mask, within a pixel of its edge."""
    parts = Components(mask, connectivity=8)

    def outline(label: int) -> Shape:
        box = parts.box(label)
        # Contours run through pixel centres. At twice the size, those round to the pixels' corners.
        doubled = cv2.resize(
            parts.cut_out(label, box).view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST
        )
        contours, family = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        shell, *holes = (
            grid.to_file(_simplified((contours[index] + 1) // 2) + box[:2]).round(2)
            for index in np.argsort(family[0, :, 3], stable=True)  # The shell has no parent.
        )
        return shapely.Polygon(shell, holes)

    def outlines(first: int) -> list[Shape]:
        shapes = [outline(label) for label in range(first, min(first + PARTS_AT_ONCE, parts.count))]
        checked = zip(shapes, shapely.is_valid(shapes), strict=True)
        return [polygon for shape, is_valid in checked for polygon in ([shape] if is_valid else _repaired(shape))]

    batches = map_in_order(outlines, range(1, parts.count, PARTS_AT_ONCE), threads)
    return [Region(name, polygon) for batch in batches for polygon in batch]


def _simplified(corners: Array) -> Array:
    simple = cv2.approxPolyDP(corners, 0.75, closed=True)
    return np.asarray((simple if len(simple) > 4 else corners)[:, 0])


def _repaired(shape: Shape) -> list[Shape]:
    """QuPath snaps to a hundredth of a pixel, and refuses what is not valid then."""
    return polygons_in(shapely.set_precision(valid_area(shape), 0.01))

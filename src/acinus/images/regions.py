"""Named outlines, and their conversion to and from masks."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely

from acinus.images.grid import Array, Box, Grid

Shape = Any  # A Shapely geometry.
Colour = tuple[int, int, int]

# Colours from Okabe and Ito and from Tol, which colour-blind readers can tell apart.
CLASS_COLOURS: dict[str, Colour] = {
    "Glass": (200, 200, 200),
    "Parenchyma": (0, 158, 115),
    "Airway": (0, 114, 178),
    "Vessel": (213, 94, 0),
    "Other": (240, 228, 66),
    "Ignore": (90, 90, 90),
    "Consolidation": (136, 34, 85),
    "Fibrosis": (230, 159, 0),
    "Lesion": (204, 121, 167),
    "Necrosis": (0, 0, 0),
    "Debris": (255, 255, 255),
}
SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Region:
    name: str
    shape: Shape  # In the file's full-resolution pixels.
    colour: Colour | None = None  # For a name that is not among CLASS_COLOURS.


def polygons_in(shape: Shape) -> list[Shape]:
    """The polygons of any geometry, without its lines and points."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    return [part for part in parts if part.geom_type == "Polygon" and not part.is_empty]


def valid_area(shape: Shape) -> Shape:
    """A drawn outline may cross itself. This is the area that it encloses."""
    repaired = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    return shapely.MultiPolygon(polygons_in(repaired))


def paint(target: Array, grid: Grid, shape: Shape, value: int, box: Box | None = None) -> None:
    """Set the pixels whose centres lie in a shape. `target` holds `box` of the grid, or all of it."""
    box = box or grid.box
    on_grid = shapely.transform(shape, grid.from_file).intersection(shapely.box(*box.grown(2)))
    # OpenCV also paints the pixels that the outline passes through.
    for polygon in polygons_in(on_grid.buffer(-0.49, join_style="mitre")):
        rings = [
            np.round((shapely.get_coordinates(ring) - 0.5 - box[:2]) * 2**SUBPIXEL_BITS).astype(np.int32)
            for ring in shapely.get_rings(polygon)
        ]
        cv2.fillPoly(target, rings, value, shift=SUBPIXEL_BITS)

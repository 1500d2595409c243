"""Cutting an image into fields as large as the training images, and leaving out bare glass."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from acinus.errors import AcinusError
from acinus.images.grid import Array, Box, Grid, shrink
from acinus.images.image import Image
from acinus.measure.features import as_tile, covering_tiles
from acinus.tissue.components import disc

CELL_PX = 16
PREVIEW_FACTOR = 4
LEAST_TEXTURE = 3.5  # Grey levels. Glass is flat whatever its colour, and tissue is not.
LEAST_TISSUE = 0.25


@dataclass(frozen=True)
class Field:
    box: Box
    tiles: list[Box]
    tissue_px: float

    def read(self, image: Image, grid: Grid) -> Array:
        pixels = image.read(grid, self.box)
        return np.stack([as_tile(pixels[tile.inside(self.box)]) for tile in self.tiles])


def model_grid(image: Image, mpp: float | None, downsample: float) -> Grid:
    """At the model's pixel size where both are known. Otherwise the image is taken to be from the same camera."""
    return image.grid(mpp if mpp and image.scale.is_known else downsample * image.scale.mean)


def tissue_map(image: Image, grid: Grid) -> Array:
    """1 in each cell of tissue, with the small spaces in it."""
    preview, cell = grid.coarser(PREVIEW_FACTOR), CELL_PX // PREVIEW_FACTOR
    textured = np.zeros(grid.coarser(CELL_PX).shape, np.uint8)
    for tile in preview.box.tiles(1024):
        grey = image.read(preview, tile, grey=True).astype(np.float32)
        textured[tile.coarser(cell).slices] = shrink(grey**2, cell) - shrink(grey, cell) ** 2 > LEAST_TEXTURE**2
    return cv2.morphologyEx(textured, cv2.MORPH_CLOSE, disc(11))


def find_fields(image: Image, grid: Grid, field_px: tuple[int, int]) -> tuple[list[Field], Array]:
    """The fields that hold tissue, and the tissue map."""
    tissue = tissue_map(image, grid)
    if (grid.width > grid.height) != (field_px[0] > field_px[1]):
        field_px = field_px[1], field_px[0]
    xs, ys = (
        np.linspace(0, length, max(1, round(length / side)) + 1).astype(int).tolist()
        for length, side in zip((grid.width, grid.height), field_px, strict=True)
    )

    def share(box: Box) -> float:
        return float(tissue[box.coarser(CELL_PX).slices].mean())

    boxes = [Box(left, top, right, bottom) for top, bottom in pairwise(ys) for left, right in pairwise(xs)]
    least = LEAST_TISSUE if len(boxes) > 1 else LEAST_TISSUE / 5
    fields = [
        Field(box, tiles, share(box) * box.width * box.height)
        for box in boxes
        if (tiles := [tile for tile in covering_tiles(box) if share(tile) >= least])
    ]
    if not fields:
        raise AcinusError("No tissue was found: the image shows blank glass, or is far out of focus.")
    return fields, tissue

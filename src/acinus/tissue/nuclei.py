"""How cellular solid tissue is, on the compartment map's grid.

Eosin lets red light through and haematoxylin doesn't, so a nucleus is a spot that is darker in red than the tissue
around it. That holds for any shade of pink.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from acinus.images.grid import Array, shrink
from acinus.tissue.classes import MAP_FACTOR
from acinus.tissue.survey import OPTICAL_DENSITY

LEVELS = 80  # Bytes for one unit of optical density.
AS_BYTES = np.clip(np.round(OPTICAL_DENSITY * LEVELS), 0, 255).astype(np.uint8)
SURROUNDINGS_PX = 7  # On the map: wider than a nucleus.
NUCLEUS_SHARE, LEAST_CONTRAST = 0.25, 0.15
# The darkest nuclei may be dying ones, which necrosis keeps for a while. They count for less as intact.
PYKNOTIC, PYKNOTIC_WEIGHT = 3.0, 0.35
# What is kept of each map pixel, in bytes.
NUCLEI, INTACT, RED, GREEN, BLUE, ACROSS, DIAGONAL, SLOPE = range(8)
SLOPE_GAIN = 8


def _darker_than_around(red: Array) -> Array:
    around = cv2.resize(cv2.medianBlur(shrink(red, MAP_FACTOR), SURROUNDINGS_PX), None, fx=MAP_FACTOR, fy=MAP_FACTOR)
    return cv2.subtract(cv2.GaussianBlur(red, (0, 0), 1.1), around[: red.shape[0], : red.shape[1]])


@dataclass(frozen=True)
class Cellularity:
    contrast: float  # What makes a nucleus.

    @classmethod
    def fitted_to(cls, evenly_lit: Iterable[Array]) -> "Cellularity":
        """Relative to the slide's darkest nuclei, but never so low that the grain of bare eosin counts."""
        samples = [cv2.LUT(rgb, AS_BYTES) for rgb in evenly_lit]
        excess = np.concatenate(
            [_darker_than_around(np.ascontiguousarray(density[..., 0])).ravel() for density in samples]
        )
        eosin = np.median(np.concatenate([density[..., 1].ravel() for density in samples]))
        return cls(max(NUCLEUS_SHARE * float(np.percentile(excess, 99.7)), LEAST_CONTRAST * float(eosin), 2))

    def describe(self, evenly_lit: Array) -> Array:
        """The layers for each map pixel. The three of direction are the structure tensor, as a signed root."""
        density = cv2.LUT(evenly_lit, AS_BYTES)
        red, green, _ = cv2.split(density)
        excess = _darker_than_around(red)
        _, nuclei = cv2.threshold(excess, self.contrast, 255, cv2.THRESH_BINARY)
        is_shrunken = cv2.dilate(excess, np.ones((7, 7), np.uint8)) > PYKNOTIC * self.contrast
        intact = np.minimum(nuclei, np.where(is_shrunken, np.uint8(255 * PYKNOTIC_WEIGHT), np.uint8(255)))
        smooth = cv2.GaussianBlur(shrink(green, 2).astype(np.float32), (0, 0), 0.7)
        dx, dy = (cv2.Scharr(smooth, cv2.CV_32F, *order) / 32 for order in ((1, 0), (0, 1)))
        across, diagonal, slope = (shrink(part, 2) for part in (dx * dx - dy * dy, 2 * dx * dy, dx * dx + dy * dy))
        root = SLOPE_GAIN / np.sqrt(slope + 1e-3)
        directions = (
            np.clip(part * root + offset, 0, 255).astype(np.uint8)
            for part, offset in ((across, 128.5), (diagonal, 128.5), (slope, 0.5))
        )
        return np.dstack([*(shrink(layer, MAP_FACTOR) for layer in (nuclei, intact, density)), *directions])

"""Test lines one pixel apart in four directions, counted from each square of four pixels."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from acinus.images.grid import Array
from acinus.measure.state import AIR, EXCLUDED

BLOCK_PX = 64
DIRECTIONS = 4
# Sampling error comes from how much these larger squares differ. They are wide enough to be nearly independent.
BLOCKS_PER_SAMPLE = 4


def _tables() -> Array:
    """For each square: is it measured, its pixels of air, and its boundaries along the axes and the diagonals."""
    tables = np.zeros((4, 256), np.uint8)
    for code, square in enumerate(product(range(3), repeat=4)):
        if EXCLUDED not in square:
            d, c, b, a = (state == AIR for state in square)
            # A diagonal line crosses a wall of pixels that touch only at their corners.
            diagonal = 2 if a == d != b == c else (a != d) + (b != c)
            tables[:, code] = 1, a + b + c + d, (a != b) + (c != d) + (a != c) + (b != d), diagonal
    return tables


TABLES = _tables()


def count_blocks(states: Array) -> Array:
    """The four counts for each block of a tile. `states` has one more pixel on every side."""
    pairs = states[:-1, :-2] + 3 * states[:-1, 1:-1]
    codes = pairs[:-1] + 9 * pairs[1:]
    codes = cv2.copyMakeBorder(codes, 0, -codes.shape[0] % BLOCK_PX, 0, -codes.shape[1] % BLOCK_PX, cv2.BORDER_CONSTANT)
    rows, columns = codes.shape[0] // BLOCK_PX, codes.shape[1] // BLOCK_PX
    # Half a block at a time, which bytes can hold.
    halves = (
        cv2.LUT(codes, table).reshape(2 * rows, BLOCK_PX // 2, -1).sum(axis=1, dtype=np.uint8) for table in TABLES
    )
    return np.stack([half.reshape(rows, 2, columns, BLOCK_PX).sum(axis=(1, 3), dtype=np.int32) for half in halves])


@dataclass(frozen=True)
class Intercepts:
    """For each block: the length of test line, its part in air, and the boundaries that it crosses."""

    line_um: Array
    air_um: Array
    crossings: Array

    @classmethod
    def from_counts(cls, counts: Array, mpp: float) -> "Intercepts":
        squares, air_pixels, axial, diagonal = counts.astype(float)
        # Each side is shared by two squares. Diagonals lie closer together than a pixel, so they count less.
        return cls(DIRECTIONS * mpp * squares, DIRECTIONS * mpp * air_pixels / 4, axial / 2 + diagonal / 2**0.5)

    def sums(self) -> dict[str, float]:
        air, crossings = (_merged(values, BLOCKS_PER_SAMPLE) for values in (self.air_um, self.crossings))
        return {
            "line_um": self.line_um.sum(),
            "air_um": air.sum(),
            "crossings": crossings.sum(),
            "samples": np.count_nonzero(air),
            "air_squared": (air**2).sum(),
            "air_by_crossings": (air * crossings).sum(),
            "crossings_squared": (crossings**2).sum(),
        }

    def local_lm_um(self) -> Array:
        """Lm within about 0.2 mm of each block. NaN outside the parenchyma."""
        air, crossings = (cv2.GaussianBlur(values, (0, 0), 1.5) for values in (self.air_um, self.crossings))
        return np.where(self.line_um > 0, 2 * air / np.maximum(crossings, 1e-3), np.nan).astype(np.float32)


def _merged(blocks: Array, factor: int) -> Array:
    rows = np.add.reduceat(blocks, np.arange(0, blocks.shape[0], factor), axis=0)
    return np.add.reduceat(rows, np.arange(0, blocks.shape[1], factor), axis=1)


def ratio_error(
    count: float, top: float, bottom: float, top_squared: float, product: float, bottom_squared: float
) -> float:
    """The standard error of a ratio of two sums over `count` samples (Cochran, Sampling Techniques)."""
    if count < 3 or not bottom:
        return np.nan
    ratio = top / bottom
    residual = max(top_squared - 2 * ratio * product + ratio**2 * bottom_squared, 0)
    return float(np.sqrt(residual * count / (count - 1)) / bottom)

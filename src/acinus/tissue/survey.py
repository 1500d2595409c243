"""A first, coarse look at an image: how it was lit and how strongly it was stained.

Later steps work on density: the optical density against the local white, divided by that of a typical
septum. It is the same for a pale or a dark stain, and for a bright or a dim lamp.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from acinus.errors import AcinusError
from acinus.images.grid import Array, Box, Grid, Pixels, crop, shrink, spread_over
from acinus.images.image import Image
from acinus.images.spill import SpilledPixels
from acinus.parallel import for_each, map_in_order
from acinus.tissue.marks import WIDE_FACTOR, Marks, find_marks
from acinus.tissue.white import (
    CELL,
    CELL_PX,
    at_pixels,
    cell_statistics,
    has_dark_background,
    is_steep,
    is_textured,
    lamp_curve,
    white_map,
)

WORKING_UM = 1.0
OVERVIEW_FACTOR = 2
OVERVIEW_TILE_PX = 1024
# The overview is decoded once and read several times. Beyond about two lung sections it goes to a temporary file.
OVERVIEW_IN_MEMORY_PX = 40_000_000
LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)

# Density is held in bytes: AIR_LEVEL is clear glass, and each SEPTUM_LEVELS more is one typical septum.
AIR_LEVEL = 24
SEPTUM_LEVELS = 48
STANDARD_STRENGTH = 0.25
REFINEMENTS, FLAT_LEVEL = 3, 220
SAMPLES = 12
WEAKEST_STRENGTH = 0.035
RIDGE_BINS = np.linspace(0, 3, 1501)
OPTICAL_DENSITY = -np.log(np.maximum(np.arange(256), 0.5) / 255).astype(np.float32)


@dataclass(frozen=True)
class Overview:
    """The image in RGB at about 2 µm a pixel."""

    grid: Grid
    pixels: Pixels  # With glass in place of the marks.
    marks: Marks | None

    def read(self, box: Box) -> Array:
        return crop(self.pixels, box)

    def shrunk(self, box: Box, factor: int, threads: int) -> Array:
        """`box` is on a grid `factor` times as coarse."""
        out = np.empty((box.height, box.width, 3), np.uint8)

        def fill(tile: Box) -> None:
            out[tile.inside(box)] = shrink(self.read(tile.finer(factor)), factor)

        for_each(fill, box.tiles(2 * OVERVIEW_TILE_PX // factor), threads)
        return out


@dataclass(frozen=True)
class Survey:
    image: Image
    grid: Grid  # The working grid, of about 1 µm.
    overview: Overview
    white: Array  # RGB of empty glass, from `white_map`.
    strength: float  # The optical density of a typical septum.
    samples: list[Box]  # A few small squares of the working grid that have tissue in them.

    def density(self, box: Box, zoom: int = 1) -> Array:
        """Density in bytes, on the working grid or one that is `zoom` times as fine."""
        grey = self.image.read(self.grid.finer(zoom), box, grey=True)
        return self._density(grey, CELL_PX * OVERVIEW_FACTOR * zoom, box)

    def overview_density(self, rgb: Array, box: Box) -> Array:
        return self._density(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), CELL_PX, box)

    def _density(self, grey: Array, cell_px: int, box: Box) -> Array:
        gain = SEPTUM_LEVELS / self.strength
        levels = cv2.LUT(grey, np.round(OPTICAL_DENSITY * gain + AIR_LEVEL).astype(np.int16))
        white_levels = np.round(-np.log(self.white @ LUMINANCE / 255) * gain).astype(np.int16)
        return cv2.subtract(levels, at_pixels(white_levels, cell_px, box), dtype=cv2.CV_8U)

    def evenly_lit(self, rgb: Array, box: Box, cell_px: int = CELL_PX * OVERVIEW_FACTOR) -> Array:
        """Working pixels as under an even, white lamp."""
        return cv2.divide(rgb, at_pixels(cv2.convertScaleAbs(self.white), cell_px, box), scale=255)

    def read_evenly_lit(self, box: Box) -> Array:
        return self.evenly_lit(self.image.read(self.grid, box), box)

    def standardised(self, rgb: Array, box: Box) -> Array:
        """Overview pixels as under an even, white lamp and a stain of standard strength."""
        exponent = np.clip(STANDARD_STRENGTH / self.strength, 0.3, 3.0)
        curve = np.round(255 * (np.arange(256) / 255) ** exponent).astype(np.uint8)
        return cv2.LUT(self.evenly_lit(rgb, box, CELL_PX), curve)


def _first_look(image: Image, grid: Grid, threads: int) -> tuple[Overview, Array]:
    """The overview, and the statistics of its cells."""
    fits = grid.width * grid.height <= OVERVIEW_IN_MEMORY_PX
    pixels = np.empty((*grid.shape, 3), np.uint8) if fits else SpilledPixels(grid.box, OVERVIEW_TILE_PX)
    cells, small = (
        np.empty(grid.coarser(CELL_PX).shape, CELL),
        np.empty((*grid.coarser(WIDE_FACTOR).shape, 3), np.uint8),
    )

    def keep(tile: Box, rgb: Array) -> None:
        pixels[tile.slices], cells[tile.coarser(CELL_PX).slices] = rgb, cell_statistics(rgb)

    def read(tile: Box) -> None:
        keep(tile, rgb := image.read(grid, tile))
        small[tile.coarser(WIDE_FACTOR).slices] = shrink(rgb, WIDE_FACTOR)

    for_each(read, grid.box.tiles(OVERVIEW_TILE_PX), threads)
    if has_dark_background(cells):
        raise AcinusError(
            "The background is darker than the tissue, as in a fluorescence or inverted image. "
            "Use a brightfield image of a stained section."
        )
    # Marks would pass for the darkest septa or the clearest glass, and would wall in the glass around the lung.
    if marks := find_marks(pixels, small, grid.mpp):
        for tile in grid.box.tiles(OVERVIEW_TILE_PX):
            if (marked := marks.within(tile)).any():
                keep(tile, np.where(marked[..., None], marks.glass.astype(np.uint8), pixels[tile.slices]))
    return Overview(grid, pixels, marks), cells


def survey_image(image: Image, threads: int = 1) -> Survey:
    grid = image.grid(WORKING_UM)
    image = image.for_passes(grid, grid.coarser(OVERVIEW_FACTOR))
    overview, cells = _first_look(image, grid.coarser(OVERVIEW_FACTOR), threads)
    white = white_map(cells)
    if isinstance(overview.pixels, np.ndarray) and is_steep(white):
        white = np.minimum(white, lamp_curve(cells))
        for _ in range(REFINEMENTS):
            lit = at_pixels(white, CELL_PX, overview.grid.box)
            flattened = cv2.divide(overview.pixels, lit, scale=FLAT_LEVEL, dtype=cv2.CV_8U)
            white = np.minimum(white * white_map(cell_statistics(flattened)) / FLAT_LEVEL, 255)
    tiles = overview.grid.box.tiles(OVERVIEW_TILE_PX)
    ridges = sum(map_in_order(lambda tile: _ridge_histogram(overview, white, tile), tiles, threads))
    return Survey(image, grid, overview, white, _strength(np.asarray(ridges)), _samples(cells, grid))


def _ridge_histogram(overview: Overview, white: Array, tile: Box) -> Array:
    """Peak optical densities of thin walls with air beside them. Solid tissue has no say."""
    grey = cv2.cvtColor(overview.read(tile), cv2.COLOR_RGB2GRAY)
    glass = at_pixels(cv2.convertScaleAbs(white @ LUMINANCE), CELL_PX, tile)
    stride = 1 if overview.grid.width * overview.grid.height < 1_000_000 else 8
    counts = np.zeros(len(RIDGE_BINS) - 1, np.int64)
    for lines, whites in ((grey[::stride], glass[::stride]), (grey.T[::stride], glass.T[::stride])):
        density = cv2.LUT(lines, OPTICAL_DENSITY) - cv2.LUT(whites, OPTICAL_DENSITY)
        is_peak = density == cv2.dilate(density, np.ones((1, 3), np.uint8))
        beside_air = cv2.erode(density, np.ones((1, 7), np.uint8)) < 0.3 * density
        peaks = density[is_peak & beside_air]
        # Dithered, or the median would jump between the few values that bytes can give.
        peaks += (np.arange(peaks.size) % 8 - 3.5) / 8 / 200
        counts += np.histogram(peaks, len(counts), (0, RIDGE_BINS[-1]))[0]
    return counts


def _strength(ridges: Array) -> float:
    """The median ridge that is not noise.

    Noise and JPEG ripples outnumber the septa but hold little stain, so the cut is found from where the stain is.
    """
    count, stain = (np.concatenate([[0], np.cumsum(ridges * weight)]) for weight in (1, RIDGE_BINS[1:]))
    if not count[-1]:
        return WEAKEST_STRENGTH

    def quantile_above(total: Array, cut: float, share: float) -> float:
        below = np.interp(cut, RIDGE_BINS, total)
        return float(np.interp(below + share * (total[-1] - below), total, RIDGE_BINS))

    pale_wall = quantile_above(stain, 0, 0.8)
    for _ in range(20):
        pale_wall = quantile_above(stain, 0.4 * pale_wall, 0.3)
    return max(0.92 * quantile_above(count, 0.36 * pale_wall, 0.5), WEAKEST_STRENGTH)


def _samples(cells: Array, grid: Grid) -> list[Box]:
    places = spread_over(is_textured(cells), SAMPLES, CELL_PX * OVERVIEW_FACTOR)
    return [place.grown(CELL_PX).clipped(grid.box) for place in places]

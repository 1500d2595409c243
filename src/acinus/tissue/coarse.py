"""What can be told on the compartment map's grid without any model: stain, ink, solid tissue."""

from dataclasses import dataclass

import cv2
import numpy as np

from acinus.images.grid import Array, Box, shrink
from acinus.parallel import for_each
from acinus.tissue.classes import MAP_FACTOR
from acinus.tissue.components import Components, disc
from acinus.tissue.strips import by_strips
from acinus.tissue.survey import AIR_LEVEL, OPTICAL_DENSITY, OVERVIEW_FACTOR, OVERVIEW_TILE_PX, SEPTUM_LEVELS, Survey
from acinus.tissue.white import CELL_PX, at_pixels

TO_MAP = MAP_FACTOR // OVERVIEW_FACTOR
STAINED_SHARE = 0.3  # Of a typical septum's density.
FLUID_DENSITY = 0.1  # Oedema is pale beside dark septa, but it absorbs at least this much.
PINK = 0.15  # Optical density in green beyond that in red.
WIDE = np.ones((9, 9), np.uint8)
LEVELS_A_UNIT = 200
LEVELS = np.round(OPTICAL_DENSITY * LEVELS_A_UNIT).astype(np.int16)
INK_BRIGHTNESS = 0.2  # Of the glass, in every colour. Stains always let one colour through.
SHORTEST_INK_UM = 40
CUT_AIRSPACE_UM = 48  # Beside a mark, airspaces open into the glass that stands in for it.
SOLID_WIDTH_UM = 60  # Wider than a thickened septum, or the place where three of them meet.
SOLID_SHARE = 0.85
SOLID_WINDOW_UM = 20


@dataclass(frozen=True)
class Stain:
    share: Array  # How much of each map pixel is stained, from 0 to 255.
    ink: Array  # 1 on black that is too thin or irregular for `find_marks`, such as a hair.


def find_stain(survey: Survey, threads: int) -> Stain:
    grid = survey.grid.coarser(MAP_FACTOR)
    share, ink = np.zeros(grid.shape, np.uint8), np.zeros(grid.shape, np.uint8)
    black = tuple((INK_BRIGHTNESS * np.median(survey.white, axis=(0, 1))).tolist())

    level = AIR_LEVEL + SEPTUM_LEVELS * np.clip(FLUID_DENSITY / survey.strength, STAINED_SHARE / 2, STAINED_SHARE)

    glass_pinkness = np.round(np.log(survey.white[..., 0] / survey.white[..., 1]) * LEVELS_A_UNIT).astype(np.int16)

    def look(tile: Box) -> None:
        rgb = survey.overview.read(tile)
        stained = (survey.overview_density(rgb, tile) > int(level)) * np.uint8(255)
        # Pale eosin, as in necrosis, can be as bright as glass. JPEG smears colour, so only wide areas count.
        red, green, _ = cv2.split(rgb)
        pinkness = cv2.subtract(cv2.LUT(green, LEVELS), cv2.LUT(red, LEVELS)) - at_pixels(glass_pinkness, CELL_PX, tile)
        stained[cv2.morphologyEx((pinkness > PINK * LEVELS_A_UNIT).view(np.uint8), cv2.MORPH_OPEN, WIDE) > 0] = 255
        share[tile.coarser(TO_MAP).slices] = shrink(cv2.morphologyEx(stained, cv2.MORPH_CLOSE, disc(3)), TO_MAP)
        ink[tile.coarser(TO_MAP).slices] = shrink(cv2.inRange(rgb, (0, 0, 0), black), TO_MAP) > 0

    for_each(look, survey.overview.grid.box.tiles(OVERVIEW_TILE_PX), threads)
    if ink.any():
        marks = Components(ink, connectivity=8)
        marks.paint(ink, marks.span < grid.pixels(SHORTEST_INK_UM), 0)  # Dust, pigment or a dark nucleus.
        cv2.dilate(ink, disc(5), dst=ink)
    return Stain(share, ink)


def under_ink(survey: Survey, stain: Stain) -> Array:
    """1 on ink and marks, and on the airspaces that marks cut."""
    if not (marks := survey.overview.marks):
        return stain.ink
    grid, hidden = survey.grid.coarser(MAP_FACTOR), np.zeros_like(stain.ink)
    for tile in survey.overview.grid.box.tiles(OVERVIEW_TILE_PX):
        hidden[tile.coarser(TO_MAP).slices] = shrink(marks.within(tile) * np.uint8(255), TO_MAP) > 0
    return cv2.bitwise_or(stain.ink, cv2.dilate(hidden, disc(2 * grid.pixels(CUT_AIRSPACE_UM))))


def solid_patches(stain: Stain, within: Array, mpp: float, threads: int) -> Array:
    """True in collapse or exudate: wherever a disc wider than any septum fits into nearly airless tissue."""
    window, width = round(SOLID_WINDOW_UM / mpp) | 1, round(SOLID_WIDTH_UM / mpp)

    def solid(share: Array, allowed: Array) -> Array:
        dense = ((cv2.blur(share, (window, window)) > int(SOLID_SHARE * 255)) & allowed).view(np.uint8)
        # The blur takes about a pixel off each side of a patch, and the larger disc puts it back.
        return np.asarray((cv2.dilate(cv2.erode(dense, disc(width - 2)), disc(width)) > 0) & allowed)

    return by_strips(solid, stain.share, within, reach=window + width, threads=threads)

"""Airways and vessels as in the whole-slide MLI paper: colour slices, vessels grown from blood, bronchi by a tree.

The paper's sizes are in pixels of 0.498 µm. Here they are in micrometres, which are pixels of the working grid.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from acinus.images.grid import Array, Box, enlarge, shrink, whole
from acinus.models.file import Model
from acinus.models.tree import predict_tree
from acinus.parallel import for_each
from acinus.tissue.classes import MAP_FACTOR, Compartment
from acinus.tissue.components import Components, disc
from acinus.tissue.macenko import macenko_matrix, normalise
from acinus.tissue.survey import Survey

TILE_PX, CONTEXT_PX = 2048, 320
LARGEST_TINT_OF_WHITE = 15
SEED_WINDOW_UM, SEED_DENSITY = 13, 0.9
RIPPLE_WIDTH_UM = 3
WALL_WIDTH_UM = 16
# Limits that the paper doesn't have. Without them one torn wall floods the lobe.
THICKEST_WALL_UM = 40
LEAST_VESSEL_SOLIDITY = 0.7
LEAST_BLOOD = 0.3  # Of a vessel's lumen. Less is a red wall beside an airspace.
SMALLEST_LUMEN_UM2 = 500


@dataclass(frozen=True)
class Slices:
    white: Array
    red: Array


@dataclass(frozen=True)
class Lumen:
    box: Box
    mask: Array
    features: tuple[float, float, float, float]  # Area, circularity, wall thickness, ripple.


def normalised_tiles(survey: Survey, lung: Array) -> Iterator[tuple[Box, Box, Array]]:
    """For each tile with lung in it: the tile, the box around it that is read, and the colour matrix."""
    matrix = macenko_matrix(survey, lung)
    for tile in survey.grid.box.tiles(TILE_PX):
        if lung[tile.coarser(MAP_FACTOR).slices].any():
            yield tile, tile.grown(CONTEXT_PX).clipped(survey.grid.box), matrix


def brightness_and_redness(survey: Survey, box: Box, matrix: Array) -> tuple[Array, Array]:
    """Brightness is 0 where a pixel is too coloured to be white."""
    rgb = normalise(survey.read_evenly_lit(box), matrix)
    red, green, blue = cv2.split(rgb)
    darkest, brightest = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    brightness = darkest * (brightest - darkest <= LARGEST_TINT_OF_WHITE)
    return brightness, cv2.subtract(red, cv2.addWeighted(green, 0.5, blue, 0.5, 0))


def colour_slices(survey: Survey, box: Box, matrix: Array, thresholds: Array) -> Slices:
    brightness, redness = brightness_and_redness(survey, box, matrix)
    white = brightness >= thresholds[0]
    return Slices(white.view(np.uint8), ((redness >= thresholds[1]) & ~white).view(np.uint8))


def lumens(white: Array) -> Iterator[Lumen]:
    spaces = Components(white, connectivity=4)
    for label in np.flatnonzero(spaces.area >= SMALLEST_LUMEN_UM2).tolist():
        box = spaces.box(label).grown(THICKEST_WALL_UM).clipped(whole(white))
        outline = _outline(spaces.cut_out(label, box))
        mask: Array = cv2.fillPoly(np.zeros((box.height, box.width), np.uint8), [outline], 1)
        area = cv2.countNonZero(mask)
        circularity = 4 * np.pi * area / cv2.arcLength(outline, closed=True) ** 2
        ring = np.minimum(cv2.distanceTransform(mask ^ 1, cv2.DIST_L2, 3), THICKEST_WALL_UM).astype(np.uint8).ravel()
        rings = THICKEST_WALL_UM + 1
        white_share = np.bincount(ring, white[box.slices].ravel(), rings) / np.maximum(
            np.bincount(ring, None, rings), 1
        )
        thickness = 1 + int(np.argmax(np.append(white_share[1:], 1) > 0.25))
        ripple = 1 - cv2.countNonZero(cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc(RIPPLE_WIDTH_UM))) / area
        yield Lumen(box, mask, (area, circularity, thickness, ripple))


def _outline(mask: Array) -> Array:
    return max(cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)


def _vessel_lumens(slices: Slices) -> Array:
    """Dense blood, with the white that it touches."""
    window = np.ones((SEED_WINDOW_UM, SEED_WINDOW_UM), np.uint8)
    dense = (cv2.blur(slices.red * np.uint8(250), window.shape) > 250 * SEED_DENSITY).view(np.uint8)
    seeds: Array = cv2.dilate(dense, window) & slices.red
    seeds &= cv2.morphologyEx(slices.red, cv2.MORPH_OPEN, disc(SEED_WINDOW_UM))
    grown = Components(seeds | slices.white, connectivity=4)
    vessels, blood = np.zeros_like(seeds), grown.count_in(seeds)
    for label in np.flatnonzero(blood).tolist():
        box = grown.box(label)
        outline = _outline(grown.cut_out(label, box))
        area = cv2.contourArea(outline)
        is_compact = area >= LEAST_VESSEL_SOLIDITY * cv2.contourArea(cv2.convexHull(outline))
        if is_compact and blood[label] >= LEAST_BLOOD * area:
            cv2.fillPoly(vessels, [outline], 1, offset=box[:2])
    return vessels


def _with_walls(lumen: Array, tissue: Array, thick_tissue: Array) -> Array:
    """Grow through tissue that is thicker than a septum. The first step crosses any tissue."""
    if not lumen.any():
        return lumen
    grown: Array = lumen | (cv2.dilate(lumen, disc(9)) & tissue)
    for _ in range(THICKEST_WALL_UM // 2):
        grown |= cv2.dilate(grown, disc(5)) & thick_tissue
    return grown


def classic_compartments(survey: Survey, lung: Array, model: Model, threads: int) -> Array:
    labels = lung * np.uint8(Compartment.PARENCHYMA)

    def label(job: tuple[Box, Box, Array]) -> None:
        tile, box, matrix = job
        slices = colour_slices(survey, box, matrix, model.arrays["thresholds"])
        tissue = slices.white ^ 1
        slices = Slices(slices.white & enlarge(lung, MAP_FACTOR, box), slices.red)
        airways, candidates = np.zeros_like(tissue), list(lumens(slices.white))
        features = np.reshape([lumen.features for lumen in candidates], (-1, 4))
        for lumen, is_airway in zip(candidates, predict_tree(model.arrays, features)[:, 1] > 0.5, strict=True):
            if is_airway:
                airways[lumen.box.slices] |= lumen.mask
        thick = cv2.morphologyEx(tissue, cv2.MORPH_OPEN, disc(WALL_WIDTH_UM))
        part = labels[tile.coarser(MAP_FACTOR).slices]
        for compartment, found in (
            (Compartment.VESSEL, _vessel_lumens(slices)),
            (Compartment.AIRWAY, airways),
        ):
            covered = shrink(_with_walls(found, tissue, thick)[tile.inside(box)] * np.uint8(255), MAP_FACTOR)
            part[(covered > 127) & (part > 0)] = compartment

    for_each(label, normalised_tiles(survey, lung), threads)
    return labels

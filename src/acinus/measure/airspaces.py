"""Sizes of whole airspaces, joined across tiles."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from acinus.images.grid import Array, Box
from acinus.measure.chords import LARGEST_WEIGHT
from acinus.measure.state import AIR, EXCLUDED
from acinus.tissue.components import Components

NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class Pieces:
    """The parts of airspaces in one tile, by label."""

    tile: Box
    area: Array
    bounds: Array
    cut: Array  # By the edge of the measured region.
    edges: dict[str, Array]  # The labels along each side of the tile.


def find_pieces(states: Array, tile: Box) -> Pieces:
    air = (states[1:-1, 1:-1] == AIR).view(np.uint8)
    parts = Components(air, connectivity=4)
    beside_excluded = cv2.erode(states, NEIGHBOURS)[1:-1, 1:-1] == EXCLUDED
    rows, columns = np.arange(tile.height), np.arange(tile.width)
    sides = {"top": (0, columns), "bottom": (rows[-1], columns), "left": (rows, 0), "right": (rows, columns[-1])}
    edges = {side: parts.label_at(*places).astype(np.int32) for side, places in sides.items()}
    bounds = (parts.bounds + np.tile(tile[:2], 2)[:, None]).astype(np.int32)
    return Pieces(tile, parts.area, bounds, parts.count_in(beside_excluded) > 0, edges)


def _airspace_of_each_piece(tiles: Sequence[Pieces]) -> Array:
    firsts = np.cumsum([0, *(len(pieces.area) for pieces in tiles)])
    at = {pieces.tile[:2]: index for index, pieces in enumerate(tiles)}
    links = []
    for index, pieces in enumerate(tiles):
        tile = pieces.tile
        for corner, mine, theirs in (
            ((tile.right, tile.top), "right", "left"),
            ((tile.left, tile.bottom), "bottom", "top"),
        ):
            if corner in at:
                pairs = np.stack([pieces.edges[mine], tiles[at[corner]].edges[theirs]])
                links.append(pairs[:, pairs.all(axis=0)] + firsts[[index, at[corner]], None])
    if not links:
        return np.arange(firsts[-1])
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs = np.hstack(links)
    graph = coo_array((np.ones(pairs.shape[1]), pairs), shape=(firsts[-1], firsts[-1]))
    airspace: Array = connected_components(graph, directed=False)[1]
    return airspace


def fit_chances(region: Array) -> Array:
    """For n = 0, 1, ...: the share of a region's places where a square of 2n + 1 pixels fits."""
    framed = cv2.copyMakeBorder(region, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    room = cv2.distanceTransform(framed, cv2.DIST_C, 3)
    widest = int(room.max())
    counts = cv2.calcHist([room], [0], None, [widest], [1, widest + 1]).ravel().astype(float)
    chances: Array = np.cumsum(counts[::-1])[::-1] / counts.sum()
    return chances


def diameter_sums(
    tiles: Sequence[Pieces], mpp: float, smallest_um2: float, chances: Array, chance_px: int
) -> dict[str, float]:
    """Weighted sums of the powers of equivalent diameters. `chances` is on a grid `chance_px` times as coarse."""
    airspace = _airspace_of_each_piece(tiles)
    area_um2 = np.bincount(airspace, np.concatenate([pieces.area for pieces in tiles])) * mpp**2
    is_cut = np.bincount(airspace, np.concatenate([pieces.cut for pieces in tiles])) > 0
    bounds = np.hstack([pieces.bounds for pieces in tiles]) * np.array([[-1], [-1], [1], [1]])
    reach = np.full((4, len(area_um2)), np.iinfo(np.int32).min, np.int64)
    for joined, side in zip(reach, bounds, strict=True):
        np.maximum.at(joined, airspace, side)
    kept = ~is_cut & (area_um2 > 0) & (area_um2 >= smallest_um2)
    side_px = reach[:, kept].sum(axis=0) / 2 / chance_px
    chance = np.interp(side_px / 2, np.arange(len(chances)), chances)
    weight, diameter = 1 / np.maximum(chance, 1 / LARGEST_WEIGHT), 2 * np.sqrt(area_um2[kept] / np.pi)
    return {
        **{f"diameter_{power}": (weight * diameter**power).sum() for power in range(4)},
        "airspaces": int(kept.sum()),
        "largest_diameter_3": (weight * diameter**3).max(initial=0),
        "whole_air_um2": area_um2[kept].sum(),
        "air_um2": area_um2.sum(),
    }

"""Patches of parenchyma, ranked by fibrotic area, and what a grader sees of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from acinus.analyses.fibrosis.maps import Maps
from acinus.images.grid import Array, Box, enlarge, shrink
from acinus.tissue.coarse import TO_MAP
from acinus.tissue.white import CELL_PX

PATCH_PX = 115  # On the compartment map: 460 µm, the paper's 1,024 pixels at 20×.
SIDE = 5
MOSAIC = SIDE * SIDE
LEAST_PARENCHYMA = 0.1


@dataclass(frozen=True)
class Patch:
    box: Box  # On the compartment map.
    parenchyma: int
    fibrotic: int
    collagen: int


def ranked_patches(maps: Maps) -> list[Patch]:
    """Worst first. Among patches without masses, those with most collagen."""
    grid = maps.lung.compartments.grid
    patches = []
    for tile in grid.box.tiles(PATCH_PX):
        measured = maps.measured[tile.slices]
        box = Box(tile.left, tile.top, tile.left + PATCH_PX, tile.top + PATCH_PX)
        patches.append(
            Patch(
                box,
                int(measured.sum()),
                int(maps.masses[tile.slices].sum()),
                int(maps.collagen[tile.slices].sum(where=measured)),
            )
        )
    least = LEAST_PARENCHYMA * max(patch.parenchyma for patch in patches)
    return sorted(
        (patch for patch in patches if patch.parenchyma > least), key=lambda patch: (-patch.fibrotic, -patch.collagen)
    )


def patch_pixels(maps: Maps, patch: Patch) -> Array:
    """At 2 µm, evenly lit, with all but measured parenchyma made white."""
    survey, box = maps.lung.survey, patch.box.finer(TO_MAP)
    rgb = survey.evenly_lit(survey.overview.read(box), box, CELL_PX)
    rgb[enlarge(maps.measured.view(np.uint8), TO_MAP, box) == 0] = 255
    rgb[survey.overview.grid.height - box.top :] = rgb[:, survey.overview.grid.width - box.left :] = 255
    return rgb


def mosaic(patches: Sequence[Array]) -> Array:
    """5 × 5 patches at 4 µm. Fewer are repeated."""
    small = [shrink(patches[index % len(patches)], TO_MAP) for index in range(MOSAIC)]
    return np.vstack([np.hstack(small[row : row + SIDE]) for row in range(0, MOSAIC, SIDE)])


def grader_inputs(pixels: Sequence[Array], mode: str) -> list[Array]:
    """From a slide's ranked patches, the pictures whose predictions are averaged."""
    if mode == "fields":
        return list(pixels)
    if mode == "top":
        return [mosaic(pixels[:MOSAIC])]
    count = -(-len(pixels) // MOSAIC)
    return [mosaic(pixels[start::count]) for start in range(count)]  # Each gets its share of good and bad.


def input_weights(patches: Sequence[Patch], mode: str, count: int) -> Array:
    """Fields count by their parenchyma. A slide's mosaics share its weight equally."""
    areas = np.array([patch.parenchyma for patch in patches], float)
    return areas if mode == "fields" else np.full(count, areas.sum() / count)

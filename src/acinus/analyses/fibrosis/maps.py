"""Tissue, collagen and fibrotic masses, on the compartment map's grid."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from acinus.analyses.base import Job
from acinus.analyses.lung import Lung
from acinus.errors import AcinusError
from acinus.images.grid import Array, Box, shrink
from acinus.parallel import map_in_order
from acinus.tissue.classes import ALVEOLAR, MAP_FACTOR, STRUCTURES, Compartment
from acinus.tissue.collagen import (
    DYES,
    CollagenFinder,
    density_of,
    has_yellow_counterstain,
    is_trichrome,
    stained_pixels,
)
from acinus.tissue.components import Components, disc
from acinus.tissue.engulfed import engulfed
from acinus.tissue.strips import by_strips

TILE_PX = 1024
CUFF_UM = 25  # Collagen this near an airway, a vessel or the pleura is normal.
DENSE_WINDOW_UM, DENSE_SHARE = 28, 0.7
NARROWEST_MASS_UM = 40
RICH_WINDOW_UM, RICH_SHARE = 60, 0.15
SMALLEST_MASS_UM2 = 2500
LEAST_STAINED_PX = 200
NAMES = {"sirius-red": "Sirius red", "trichrome": "trichrome"}


@dataclass(frozen=True)
class Maps:
    lung: Lung
    stain: str
    finder: CollagenFinder
    tissue: Array  # Shares of each pixel, from 0 to 255.
    collagen: Array

    def _near(self, mask: Array) -> Array:
        return np.asarray(cv2.dilate(mask.view(np.uint8), disc(self.lung.compartments.grid.pixels(2 * CUFF_UM))) > 0)

    @cached_property
    def _dense(self) -> Array:
        window = (self.lung.compartments.grid.pixels(DENSE_WINDOW_UM) | 1,) * 2
        return np.asarray(cv2.blur(self.tissue, window) > 255 * DENSE_SHARE)

    @cached_property
    def _alveolar(self) -> Array:
        compartments = self.lung.compartments
        return np.asarray(compartments.among(*ALVEOLAR) | engulfed(compartments, self._dense))

    @cached_property
    def cuffs(self) -> Array:
        """Airways, vessels and other tissue, with the parenchyma around them."""
        tubes = self.lung.compartments.among(*STRUCTURES) & ~self._alveolar
        return np.asarray(self._near(tubes) & (self._alveolar | tubes))

    @cached_property
    def pleura(self) -> Array:
        return np.asarray(
            self._near(self.lung.compartments.labels == Compartment.GLASS.value) & self._alveolar & ~self.cuffs
        )

    @cached_property
    def measured(self) -> Array:
        return np.asarray(self._alveolar & ~self.cuffs & ~self.pleura)

    @cached_property
    def masses(self) -> Array:
        """Dense, collagen-rich parenchyma."""
        grid = self.lung.compartments.grid
        large, width = (grid.pixels(RICH_WINDOW_UM) | 1,) * 2, grid.pixels(NARROWEST_MASS_UM)

        def dense_and_rich(dense: Array, measured: Array, *shares: Array) -> Array:
            # The window takes about a pixel off each side of a mass, and the larger disc puts it back.
            dense = cv2.dilate(cv2.erode(dense.view(np.uint8), disc(width - 2)), disc(width)) * measured
            # A cuff's own collagen must not make the tissue beside it rich.
            collagen, tissue = (cv2.boxFilter(share * dense, cv2.CV_32F, large) for share in shares)
            return np.asarray(dense * (collagen > RICH_SHARE * tissue))

        maps = self._dense, self.measured, self.collagen, self.tissue
        masses = by_strips(dense_and_rich, *maps, reach=width + large[0], threads=self.lung.threads)
        parts = Components(masses, connectivity=8)
        parts.paint(masses, parts.area * grid.mpp**2 < SMALLEST_MASS_UM2, 0)
        return np.asarray(masses > 0)

    def masks(self, box: Box) -> tuple[Array, Array]:
        return self.finder.masks(density_of(self.lung.survey.read_evenly_lit(box)))

    def area_mm2(self, share: Array, where: Array) -> float:
        return float(share.sum(where=where, dtype=np.int64)) / 255 * self.lung.compartments.grid.pixel_mm2


def map_collagen(lung: Lung, named: str, job: Job) -> Maps:
    """`named` is a stain, or auto. A slide that doesn't show it is refused."""
    grid, labels = lung.survey.grid, lung.compartments.labels
    stained = stained_pixels(lung.survey.read_evenly_lit(box) for box in lung.samples(32, 128))
    if len(stained) < LEAST_STAINED_PX:
        raise AcinusError(
            "Too little stained tissue was found to tell its colours. Check the exposure and the pixel size."
        )
    stain = "sirius-red" if has_yellow_counterstain(stained) else "trichrome"
    finder = CollagenFinder.fitted_to(stained, DYES[stain])
    tissue, collagen = np.zeros_like(labels), np.zeros_like(labels)

    def look(tile: Box) -> Array:
        density = density_of(lung.survey.read_evenly_lit(tile))
        own_tissue, own_collagen = finder.masks(density)
        place = tile.coarser(MAP_FACTOR).slices
        tissue[place], collagen[place] = shrink(own_tissue, MAP_FACTOR), shrink(own_collagen, MAP_FACTOR)
        return finder.blue_counts(density, own_collagen, grid.mpp) if stain == "trichrome" else np.zeros(3)

    tiles = [tile for tile in grid.box.tiles(TILE_PX) if labels[tile.coarser(MAP_FACTOR).slices].any()]
    blue_counts = np.sum(list(map_in_order(look, tiles, job.threads)), axis=0)
    if stain == "trichrome" and not is_trichrome(stained, int(tissue.sum()) * MAP_FACTOR**2 // 255, blue_counts):
        raise AcinusError(
            "This looks like H&E or another stain: it has neither the yellow of Sirius red nor the blue fibres of "
            "trichrome, so collagen cannot be told by colour. Use a section stained with one of those."
        )
    if named not in ("auto", stain):
        raise AcinusError(
            f"This looks like {NAMES[stain]}, not {NAMES[named]}. Give --stain {stain}, or remove the image."
        )
    return Maps(lung, stain, finder, tissue, collagen)

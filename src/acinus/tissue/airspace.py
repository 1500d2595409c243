"""Air or tissue, for each pixel of the working grid. Its pixels are 1 µm, within 2%."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np

from acinus.images.grid import Array, Box
from acinus.tissue.components import Components
from acinus.tissue.survey import AIR_LEVEL, SEPTUM_LEVELS, Survey

# Densities, as shares of a typical septum.
FAINTEST_TISSUE = 0.27
CERTAIN_TISSUE = 1.0
DARKEST_HAZE = 0.19
NOISE_REACH = 4.5  # Times the typical contrast of air.

EDGE_SHARE = 0.54  # Of a wall's peak. A little over half, since blur lowers the peak of a thin wall.

NARROWEST_AIRSPACE_UM = 6
SMALLEST_AIRSPACE_UM2 = 130.0  # A hole below this is a capillary.
LARGEST_FREE_CELL_UM2 = 220.0
# Debris is compact. An island that is longer than this is a piece of septum.
FREE_CELL_SPAN_PER_ROOT_AREA = 1.5
HAZE_WIDTH_UM = 13


def wall_contrast(density: Array) -> Array:
    """Density above the air around it. Mounting medium and agarose leave a faint haze in some airspaces."""
    smooth = cv2.GaussianBlur(density, (3, 3), 0)
    haze = cv2.morphologyEx(smooth, cv2.MORPH_OPEN, np.ones((HAZE_WIDTH_UM, HAZE_WIDTH_UM), np.uint8))
    _, haze = cv2.threshold(haze, AIR_LEVEL + round(DARKEST_HAZE * SEPTUM_LEVELS), 0, cv2.THRESH_TRUNC)
    return cv2.subtract(smooth, haze)


def noise_floor(survey: Survey) -> float:
    """The share of a septum's density that noise and JPEG ripples in the airspaces can reach."""
    in_air = [np.empty(0)]
    for box in survey.samples:
        contrast = wall_contrast(survey.density(box))
        in_air.append(contrast[cv2.dilate(contrast, np.ones((9, 9), np.uint8)) < 0.8 * SEPTUM_LEVELS])
    values = np.concatenate(in_air)
    # The trimmed mean moves smoothly where a median of bytes would jump.
    typical = np.sort(values)[: len(values) * 3 // 4].mean() if len(values) > 100 else 0
    return float(NOISE_REACH * typical / SEPTUM_LEVELS)


def stained(density: Array, faintest: float) -> Array:
    """1 where there is tissue.

    A wall ends where its density falls to half of its own peak. That gives a pale and a dark wall their true
    thickness, which no single threshold does.
    """
    threshold_for_peak = np.clip(EDGE_SHARE * np.arange(256), faintest * SEPTUM_LEVELS, CERTAIN_TISSUE * SEPTUM_LEVELS)
    contrast = wall_contrast(density)
    peak = cv2.dilate(contrast, np.ones((3, 3), np.uint8))
    tissue: Array = contrast > cv2.LUT(peak, np.round(threshold_for_peak - 0.5).astype(np.uint8))
    return tissue.view(np.uint8)


def without_slits(tissue: Array) -> Array:
    """Close what is too narrow for an airspace: half-open capillaries, and the notches of a ragged wall."""
    size = NARROWEST_AIRSPACE_UM
    offsets = np.arange(size) - (size - 1) / 2
    kernel = (np.hypot(offsets[:, None], offsets) <= size / 2).astype(np.uint8)
    # An even kernel has no middle, so the two anchors mirror each other to move nothing.
    return cv2.erode(cv2.dilate(tissue, kernel, anchor=(size // 2,) * 2), kernel, anchor=((size - 1) // 2,) * 2)


@dataclass(frozen=True)
class CleanUp:
    """Fills capillaries, and removes dust and free cells."""

    smallest_airspace_um2: float = SMALLEST_AIRSPACE_UM2
    largest_free_cell_um2: float = LARGEST_FREE_CELL_UM2

    @property
    def _longest_hole_px(self) -> float:
        return 3 * math.sqrt(self.smallest_airspace_um2)

    @property
    def _longest_cell_px(self) -> float:
        return FREE_CELL_SPAN_PER_ROOT_AREA * math.sqrt(self.largest_free_cell_um2)

    @property
    def reach_px(self) -> int:
        """How far away a pixel can change the result."""
        return int(self._longest_hole_px + self._longest_cell_px) + 2

    def air(self, tissue: Array, mpp: float) -> Array:
        air: Array = tissue ^ 1
        # What the edge cuts may be part of something large, so it is left alone.
        holes = Components(air, connectivity=4)
        small = (holes.area * mpp**2 < self.smallest_airspace_um2) & (holes.span < self._longest_hole_px)
        holes.paint(air, small & ~holes.touches_edge, 0)
        islands = Components(air ^ 1, connectivity=8)
        small = (islands.area * mpp**2 < self.largest_free_cell_um2) & (islands.span < self._longest_cell_px)
        islands.paint(air, small & ~islands.touches_edge, 1)
        return air


class AirFinder(Protocol):
    def air(self, box: Box) -> Array:
        """1 where there is air, on the working grid. A pixel's value doesn't depend on the box."""


@dataclass(frozen=True)
class HalfMaximum:
    """The default way to tell air from tissue."""

    survey: Survey
    clean_up: CleanUp

    @cached_property
    def faintest(self) -> float:
        return max(FAINTEST_TISSUE, noise_floor(self.survey))

    def air(self, box: Box) -> Array:
        context = self.context(box)
        return self.clean_up.air(self.tissue(context), self.survey.grid.mpp)[box.inside(context)]

    def context(self, box: Box) -> Box:
        reach = self.clean_up.reach_px + HAZE_WIDTH_UM + NARROWEST_AIRSPACE_UM + 2
        return box.grown(reach).clipped(self.survey.grid.box)

    def tissue(self, box: Box) -> Array:
        """Before the clean-up."""
        return without_slits(stained(self.survey.density(box), self.faintest))

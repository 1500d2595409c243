"""Collagen by its colour, on Sirius red or trichrome.

A pixel's hue is the ratio of its optical densities in two colours, which doesn't change with how dark the stain is.
Collagen is what lies beyond the midpoint between the slide's own counterstain and a fixed hue. The slide's collagen
has no say in that, or a fibrotic lung would raise its own threshold.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from acinus.images.grid import Array
from acinus.tissue.components import Components
from acinus.tissue.survey import OPTICAL_DENSITY

RED, GREEN, BLUE = range(3)
DARKEST = OPTICAL_DENSITY[4]  # Below this a camera sees only noise.
DENSITY = np.minimum(OPTICAL_DENSITY, DARKEST)
COUNTERSTAIN_PERCENTILE = 10
# Shares of the counterstain's typical density.
TISSUE_SHARE, MARGIN = 0.2, 0.085
YELLOW_HUE, LEAST_YELLOW = 0.68, 0.08
BLUER_THAN_NUCLEI = 1.25
SCARLET_HUE = 1.12  # Eosin lets more blue through than trichrome's red often does.
MOST_BRIGHT_PINK = 0.1
LEAST_BLUE, LEAST_IN_FIBRES, LEAST_PURE = 0.0002, 0.4, 0.1
SHORTEST_FIBRE_UM = 16


@dataclass(frozen=True)
class Dye:
    absorbs: int  # The colour that collagen's dye absorbs most,
    against: int  # the one that the counterstain does,
    passes: int  # and the one that the dye lets through, unlike a dark nucleus.
    hue: float
    lowest_threshold: float
    most_passed: float


DYES = {
    "sirius-red": Dye(GREEN, BLUE, RED, hue=1.05, lowest_threshold=0.65, most_passed=0.62),
    "trichrome": Dye(RED, GREEN, BLUE, hue=1.2, lowest_threshold=0.82, most_passed=0.72),
}


def stained_pixels(evenly_lit: Iterable[Array]) -> Array:
    """Optical densities of the clearly stained pixels of some samples."""
    density = DENSITY[np.vstack([np.empty((0, 3), np.uint8), *(rgb.reshape(-1, 3) for rgb in evenly_lit)])]
    mean = density.mean(axis=1)
    clear: Array = density[mean > max(0.4 * _typical(mean), 0.02)]
    return clear


def _typical(densities: Array) -> float:
    """The density below which half of all stain lies. Air and noise hold too little to move it."""
    ordered = np.sort(densities)
    return (
        float(ordered[np.searchsorted(np.cumsum(ordered, dtype=float), ordered.sum(dtype=float) / 2)])
        if ordered.size
        else 0
    )


def has_yellow_counterstain(stained: Array) -> bool:
    """Picric acid. Neither H&E nor trichrome has any yellow."""
    return bool(np.mean(stained[:, GREEN] < YELLOW_HUE * stained[:, BLUE]) > LEAST_YELLOW)


@dataclass(frozen=True)
class CollagenFinder:
    dye: Dye
    threshold: float
    counterstain: float  # Its typical density.
    margin: float = MARGIN

    @classmethod
    def fitted_to(cls, stained: Array, dye: Dye) -> "CollagenFinder":
        hues = stained[:, dye.absorbs] / np.maximum(stained[:, dye.against], 1e-3)
        own = float(np.percentile(hues, COUNTERSTAIN_PERCENTILE))
        threshold = max((min(own, 1.0) + dye.hue) / 2, dye.lowest_threshold)
        return cls(dye, threshold, _typical(stained[hues <= max(threshold, own)].mean(axis=1)))

    def masks(self, density: Array) -> tuple[Array, Array]:
        """Tissue and collagen, each 0 or 255."""
        dye, tests = self.dye, np.zeros((3, 3), np.float32)
        tests[0] = 1 / 3
        tests[1, [dye.absorbs, dye.against]] = 1, -self.threshold
        tests[2, [dye.absorbs, dye.passes]] = dye.most_passed, -1
        values = cv2.transform(density, tests)
        least = TISSUE_SHARE * self.counterstain
        tissue = cv2.inRange(values, (least, -np.inf, -np.inf), (np.inf,) * 3)
        return tissue, cv2.inRange(values, (least, self.margin * self.counterstain, 0), (np.inf,) * 3)

    def blue_counts(self, density: Array, collagen: Array, mpp: float) -> Array:
        """Pixels that are blue, blue within something longer than a nucleus, and bluer than haematoxylin."""
        at = np.flatnonzero(collagen)
        red, green = density.reshape(-1, 3)[at, :2].T
        # A pale pixel can look blue from a small error in the white.
        blue, pure = ((red > hue * green) & (red > 0.7 * self.counterstain) for hue in (1, BLUER_THAN_NUCLEI))
        parts = Components(collagen, connectivity=8)
        in_fibre = (parts.span * mpp > SHORTEST_FIBRE_UM)[parts.label_at(*np.divmod(at, collagen.shape[1]))]
        return np.array([blue.sum(), (blue & in_fibre).sum(), pure.sum()])


def is_trichrome(stained: Array, tissue_px: int, blue_counts: Array) -> bool:
    """H&E has blue too, but in nuclei. Crowded nuclei can pass for fibres, so the hue must fit as well."""
    blue, in_fibres, pure = blue_counts
    is_scarlet = np.median(stained[:, GREEN] / np.maximum(stained[:, BLUE], 1e-3)) < SCARLET_HUE
    is_aniline = in_fibres > LEAST_IN_FIBRES * blue and pure > LEAST_PURE * blue
    red, green, blue_density = stained.T
    is_eosin = np.mean((red < 0.2 * green) & (green > 1.7 * blue_density)) > MOST_BRIGHT_PINK
    return not is_eosin and bool(in_fibres > LEAST_BLUE * tissue_px and (is_scarlet or is_aniline))


def density_of(evenly_lit: Array) -> Array:
    return cv2.LUT(evenly_lit, DENSITY)

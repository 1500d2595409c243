"""What anatomy rules out, and a network that sees only a millimetre at a time cannot know."""

import math

import cv2
import numpy as np

from acinus.images.grid import Array, whole
from acinus.tissue.classes import Compartment
from acinus.tissue.coarse import Stain
from acinus.tissue.components import Components, disc
from acinus.tissue.outline import STAINED, lung_outline, without_debris

SMALLEST_STRUCTURE_UM2 = 700
ONE_SIDED_RIM = 0.7
NEAR_A_WALL_UM = 20
LEAST_WALLED_RIM = 0.5
BULLA_UM, NARROWEST_GLASS_UM = 300, 40
LEAST_OPENING = 0.5  # Of its own width, where it meets the edge.
LARGEST_FALSE_GLASS = 0.25  # Of the lung's area.
LEAST_STAINED_LUNG = 0.01
MEASURED_AT_ONCE_PX = 4_000_000


def tidy(labels: Array, stain: Stain, mpp: float, threads: int) -> None:
    """Correct a map in place."""
    walls = (stain.share > STAINED).view(np.uint8)
    structures = Components((labels > Compartment.PARENCHYMA.value).view(np.uint8), connectivity=8)
    structures.paint(labels, structures.area * mpp**2 < SMALLEST_STRUCTURE_UM2, Compartment.PARENCHYMA)
    _fill_stained_glass(labels, walls)
    _fill_false_glass(labels, cv2.dilate(walls, disc(round(2 * NEAR_A_WALL_UM / mpp))), mpp)
    _trim_false_parenchyma(labels, lung_outline(stain, mpp, threads), mpp)
    lung = Components(without_debris((labels > 0).view(np.uint8), mpp), connectivity=8)
    labels *= lung.mask(lung.count_in(walls) >= LEAST_STAINED_LUNG * lung.area)
    _unite_lumens(labels, walls)


def _fill_stained_glass(labels: Array, walls: Array) -> None:
    """Pale necrosis or fluid can be as featureless as glass, but it is stained and lies within the lung."""
    stained = cv2.morphologyEx((walls > labels).view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    if stained.any():
        wider = Components(cv2.dilate(stained, disc(9)), connectivity=8)
        within = np.zeros(labels.shape, bool)
        wider.paint(within, 2 * wider.count_in(labels) > wider.count_in(stained == 0), True)
        labels[within & (labels == 0)] = Compartment.PARENCHYMA


def _fill_false_glass(labels: Array, near_wall: Array, mpp: float) -> None:
    """Glass opens wide to the image's edge, and ends at tissue. Other open space is a bulla or a lumen."""
    glass, largest = (
        Components((labels == 0).view(np.uint8), connectivity=4),
        LARGEST_FALSE_GLASS * cv2.countNonZero(labels),
    )
    touches_edge = glass.touches_edge
    # In emphysema, a space at the edge that is no wider than those within is one more of them.
    bulla = _width((labels == Compartment.PARENCHYMA.value) > near_wall) + 2 * NEAR_A_WALL_UM / mpp
    too_narrow = bulla if bulla * mpp > BULLA_UM else NARROWEST_GLASS_UM / mpp
    for label in np.flatnonzero((glass.area > 0) & (~touches_edge | (glass.area < largest))).tolist():
        box = glass.box(label).grown(1).clipped(whole(labels))
        space = glass.cut_out(label, box)
        rim = cv2.dilate(space.view(np.uint8), disc(3)) > space
        around = np.bincount(labels[box.slices][rim])
        at_edge = np.count_nonzero(np.r_[space[0], space[-1], space[:, 0], space[:, -1]])
        widest = _width(space)
        is_outside = at_edge > LEAST_OPENING * widest and near_wall[box.slices][rim].mean() >= LEAST_WALLED_RIM
        if (widest < too_narrow or not is_outside) and around.max() >= ONE_SIDED_RIM * around.sum():
            labels[box.slices][space] = around.argmax()


def _width(space: Array) -> float:
    """Of the largest disc that fits."""
    step = max(1, math.isqrt(space.size // MEASURED_AT_ONCE_PX))
    return (
        2 * step * float(cv2.distanceTransform(np.pad(space[::step, ::step].view(np.uint8), 1), cv2.DIST_L2, 3).max())
    )


def _trim_false_parenchyma(labels: Array, outline: Array, mpp: float) -> None:
    """Wide open space that runs straight into glass is glass. A little of it would inflate Lm greatly."""
    outside = Components(cv2.erode(outline ^ 1, disc(round(2 * NEAR_A_WALL_UM / mpp))), connectivity=4)
    is_glass = outside.mask(2 * outside.count_in(labels == 0) > outside.area)
    labels[(is_glass > 0) & (labels == Compartment.PARENCHYMA.value)] = Compartment.GLASS


def _unite_lumens(labels: Array, walls: Array) -> None:
    """One lumen is an airway or a vessel, never part of each."""
    airway = labels == Compartment.AIRWAY.value
    lumens = Components(((airway | (labels == Compartment.VESSEL.value)) > walls).view(np.uint8), connectivity=4)
    is_airway = 2 * lumens.count_in(airway) > lumens.area
    lumens.paint(labels, is_airway, Compartment.AIRWAY)
    lumens.paint(labels, ~is_airway, Compartment.VESSEL)

"""The lung's outline without a network. Glass is open space, far wider than the airspaces, that reaches the edge."""

import cv2
import numpy as np

from acinus.images.grid import Array
from acinus.tissue.coarse import Stain
from acinus.tissue.components import Components, disc

SMALLEST_WALL_UM = 24
OPEN_SPACE_UM, OPEN_SPACE_IN_AIRSPACES = 160, 5.0
FISSURE_UM, FISSURE_IN_AIRSPACES = 48, 1.7
THINNEST_LUNG_UM = 44
SMALLEST_LOBE_MM2 = 0.04


def lung_outline(stain: Stain, mpp: float) -> Array:
    """1 within the lung."""
    walls: Array = ((stain.share > 60) & (stain.ink == 0)).view(np.uint8)
    specks = Components(cv2.dilate(walls, disc(3)), connectivity=8)
    specks.paint(walls, specks.span < SMALLEST_WALL_UM / mpp + 2, 0)
    if not walls.any():
        return walls
    room = cv2.distanceTransform(walls ^ 1, cv2.DIST_L2, 5)
    widest_points = room[(room == cv2.dilate(room, disc(5))) & (room > 1.5)]
    # Widths follow the airspaces, or emphysema would be taken for glass.
    airspace = 2 * float(np.median(widest_points)) if widest_points.size else 0
    fissure = max(FISSURE_UM / mpp, FISSURE_IN_AIRSPACES * airspace) / 2
    spaces = Components((room > fissure).view(np.uint8), connectivity=8)
    is_open = np.zeros(spaces.count, bool)
    is_open[spaces.labels[room > max(OPEN_SPACE_UM / mpp, OPEN_SPACE_IN_AIRSPACES * airspace) / 2]] = True
    far_from_glass = np.ones_like(walls)
    spaces.paint(far_from_glass, is_open & spaces.touches_edge, 0)
    lung = (cv2.distanceTransform(far_from_glass, cv2.DIST_L2, 5) >= fissure).view(np.uint8)
    return without_debris(cv2.morphologyEx(lung, cv2.MORPH_OPEN, disc(round(THINNEST_LUNG_UM / mpp))), mpp)


def without_debris(lung: Array, mpp: float) -> Array:
    parts = Components(lung, connectivity=8)
    small = parts.area * mpp**2 / 1e6 < SMALLEST_LOBE_MM2
    parts.paint(lung, small & (parts.area < 0.2 * lung.size) & ~parts.touches_edge, 0)
    return lung

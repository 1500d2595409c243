"""The lung's outline without a network. Glass is open space, far wider than the airspaces, that reaches the edge."""

import math

import cv2
import numpy as np

from acinus.images.grid import Array
from acinus.tissue.coarse import Stain
from acinus.tissue.components import Components, disc
from acinus.tissue.strips import by_strips, each_strip

STAINED = 60  # Of 255, in the map of stain.
FARTHEST_PX, STEPS_A_PIXEL = 255, 256  # Distances are held in two bytes, up to a millimetre.
SMALLEST_WALL_UM = 24
OPEN_SPACE_UM, OPEN_SPACE_IN_AIRSPACES = 160, 5.0
FISSURE_UM, FISSURE_IN_AIRSPACES = 48, 1.7
THINNEST_LUNG_UM = 44
SMALLEST_LOBE_MM2 = 0.04


def lung_outline(stain: Stain, mpp: float, threads: int = 1) -> Array:
    """1 within the lung."""
    speck = SMALLEST_WALL_UM / mpp + 2

    def find_walls(share: Array, ink: Array) -> Array:
        walls: Array = ((share > STAINED) & (ink == 0)).view(np.uint8)
        specks = Components(cv2.dilate(walls, disc(3)), connectivity=8)
        specks.paint(walls, specks.span < speck, 0)
        return walls

    walls = by_strips(find_walls, stain.share, stain.ink, reach=math.ceil(speck) + 2, threads=threads)
    if not walls.any():
        return walls
    open_space, fissure = _open_space(by_strips(_room, walls, reach=FARTHEST_PX, threads=threads), mpp, threads)
    thinnest = round(THINNEST_LUNG_UM / mpp)

    def away_from(space: Array) -> Array:
        return cv2.morphologyEx((_room(space) >= fissure).view(np.uint8), cv2.MORPH_OPEN, disc(thinnest))

    reach = math.ceil(fissure / STEPS_A_PIXEL) + thinnest + 2
    return without_debris(by_strips(away_from, open_space, reach=reach, threads=threads), mpp)


def _room(obstacles: Array) -> Array:
    """The distance to the nearest one, in steps."""
    distance = cv2.distanceTransform(obstacles ^ 1, cv2.DIST_L2, 5)
    return np.asarray((np.minimum(distance, FARTHEST_PX, out=distance) * STEPS_A_PIXEL).astype(np.uint16))


def _open_space(room: Array, mpp: float, threads: int) -> tuple[Array, float]:
    """1 in glass that is half a fissure or more from any wall, and that distance in steps."""
    farthest = FARTHEST_PX * STEPS_A_PIXEL

    def widest_points(own: slice, strip: Array) -> Array:
        peaks = strip[own][(strip == cv2.dilate(strip, disc(5)))[own] & (strip[own] > 1.5 * STEPS_A_PIXEL)]
        return np.asarray(peaks[peaks < farthest])

    radii = np.concatenate(list(each_strip(widest_points, room, reach=2, threads=threads)))
    # Widths follow the airspaces, or emphysema would be taken for glass.
    airspace = 2 * float(np.median(radii)) if radii.size else 0
    fissure, wide = (
        min(int(max(um / mpp * STEPS_A_PIXEL, airspaces * airspace) / 2), farthest - 1)
        for um, airspaces in ((FISSURE_UM, FISSURE_IN_AIRSPACES), (OPEN_SPACE_UM, OPEN_SPACE_IN_AIRSPACES))
    )
    spaces = Components(room > fissure, connectivity=8)
    return spaces.mask((spaces.count_in(room > wide) > 0) & spaces.touches_edge), fissure


def without_debris(lung: Array, mpp: float) -> Array:
    parts = Components(lung, connectivity=8)
    small = parts.area * mpp**2 / 1e6 < SMALLEST_LOBE_MM2
    parts.paint(lung, small & (parts.area < 0.2 * lung.size) & ~parts.touches_edge, 0)
    return lung

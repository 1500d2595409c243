"""Pictures of collagen and fibrosis."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from acinus.analyses.fibrosis.maps import Maps
from acinus.analyses.fibrosis.patches import MOSAIC, PATCH_PX, SIDE, Patch, patch_pixels
from acinus.analyses.pictures import CLOSE_UP_ZOOM, Picture, close_up, edge_of, gallery, heat_picture
from acinus.images.grid import Array, Box
from acinus.images.regions import CLASS_COLOURS
from acinus.tissue.classes import MAP_FACTOR
from acinus.tissue.coarse import TO_MAP
from acinus.tissue.strips import by_strips

HEAT_WINDOW_PX = 25
HEAT_TICKS = (0, 10, 20, 30, 40, 50)
INSET = Box(-128, -96, 128, 96)
COLLAGEN_OUTLINE = (0, 255, 120)


def heat_map(maps: Maps) -> Picture:
    def nearby(collagen: Array, measured: Array) -> Array:
        """On the colour scale, from 0 to 255."""
        own, area = (cv2.boxFilter(x * measured, cv2.CV_32F, (HEAT_WINDOW_PX,) * 2) for x in (collagen, np.uint8(255)))
        return cv2.convertScaleAbs(own / np.maximum(area, 1), alpha=255 * 100 / HEAT_TICKS[-1])

    view = maps.lung.view
    levels = by_strips(nearby, maps.collagen, maps.measured, reach=HEAT_WINDOW_PX, threads=maps.lung.threads)
    shares = view.resampled(levels, MAP_FACTOR) / np.float32(255)
    shown, ticks = (
        view.resampled(maps.measured.view(np.uint8), MAP_FACTOR) > 0,
        [(str(t), t / HEAT_TICKS[-1]) for t in HEAT_TICKS],
    )
    picture = heat_picture(view, shares, shown, "collagen-map", "Collagen within 0.1 mm (% of the area)", ticks)
    picture.rgb[edge_of(view.resampled(maps.masses.view(np.uint8), MAP_FACTOR), 3)] = CLASS_COLOURS["Fibrosis"]
    return replace(picture, legend=[*picture.legend, ("Edge of a mass", CLASS_COLOURS["Fibrosis"])])


def inset(maps: Maps, worst: Patch) -> Picture:
    survey = maps.lung.survey
    _, _, _, (x, y) = cv2.minMaxLoc(cv2.blur((maps.collagen * maps.measured)[worst.box.slices], (31, 31)))
    x, y = (worst.box.left + x) * MAP_FACTOR, (worst.box.top + y) * MAP_FACTOR
    x, y = (
        max(reach, min(at, side - reach))
        for at, reach, side in ((x, INSET.right, survey.grid.width), (y, INSET.bottom, survey.grid.height))
    )
    box = INSET.moved(x, y).clipped(survey.grid.box)
    rgb, fine = close_up(survey, box), cv2.resize(maps.masks(box)[1], None, fx=CLOSE_UP_ZOOM, fy=CLOSE_UP_ZOOM)
    rgb[edge_of(fine > 127)] = COLLAGEN_OUTLINE
    return Picture(
        "collagen",
        "Collagen at full resolution",
        rgb,
        box.width * survey.grid.mpp,
        [("Edge of collagen", COLLAGEN_OUTLINE)],
    )


def worst_patches(maps: Maps, patches: Sequence[Patch]) -> Picture:
    shown = patches[:MOSAIC]
    captions = [f"{patch.fibrotic / PATCH_PX**2:.0%} fibrotic" for patch in shown]
    sheet = gallery([patch_pixels(maps, patch) for patch in shown], captions, SIDE)
    width_um = sheet.shape[1] * maps.lung.compartments.grid.mpp / TO_MAP
    return Picture("worst", f"The {len(shown)} worst patches, without airways, vessels and pleura", sheet, width_um)

"""Pictures that show what was measured."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from acinus.analyses.overlays import Legend, heat_legend, viridis
from acinus.images.grid import Array, Box, bounding_box, crop, enlarge
from acinus.images.regions import CLASS_COLOURS, Colour
from acinus.tissue.classes import MAP_FACTOR, Compartment
from acinus.tissue.compartments import CompartmentMap
from acinus.tissue.survey import OVERVIEW_FACTOR, Survey

LARGEST_PX = 1600
CLOSE_UP_ZOOM = 4
OUTLINE_COLOUR: Colour = (0, 110, 80)
LINE_COLOUR: Colour = (0, 0, 0)
MARK_COLOUR: Colour = (0, 114, 178)


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    rgb: Array
    width_um: float
    legend: Legend = ()
    wide: bool = False  # A gallery, which needs the page's full width.


@dataclass(frozen=True)
class Thumbnail:
    rgb: Array
    box: Box  # What it shows, on the working grid.
    factor: int  # Working pixels in one of its own.
    width_um: float

    def resampled(self, values: Array, cell_px: int, smooth: bool = False) -> Array:
        """A map with cells of `cell_px` working pixels, laid over the thumbnail."""
        box = self.box.coarser(self.factor)
        if cell_px >= self.factor:
            return enlarge(values, cell_px // self.factor, box, smooth)
        step = self.factor // cell_px
        return crop(values[step // 2 :: step, step // 2 :: step], box)


def thumbnail(survey: Survey, compartments: CompartmentMap, threads: int) -> Thumbnail:
    """The lung, with a margin."""
    box = bounding_box(compartments.labels).finer(MAP_FACTOR)
    box = box.grown(max(box.width, box.height) // 20).clipped(survey.grid.box) if box.width else survey.grid.box
    factor = 2 ** max(0, math.ceil(math.log2(max(box.width, box.height) / LARGEST_PX)))
    box = box.coarser(factor).finer(factor)
    if factor == 1:
        rgb = survey.image.read(survey.grid, box)
    else:
        rgb = survey.overview.shrunk(box.coarser(factor), factor // OVERVIEW_FACTOR, threads)
    return Thumbnail(brightened(rgb, survey), box, factor, box.width * survey.grid.mpp)


def brightened(rgb: Array, survey: Survey) -> Array:
    gains: Array = np.diag(246 / np.median(survey.white, axis=(0, 1)))
    return np.asarray(cv2.transform(rgb, gains))


def tinted(rgb: Array, colours: Array, where: Array, opacity: float) -> Array:
    out: Array = rgb.copy()
    cv2.copyTo(cv2.addWeighted(rgb, 1 - opacity, colours, opacity, 0), where.view(np.uint8), out)
    return out


def edge_of(values: Array, width: int = 2) -> Array:
    return np.asarray(
        cv2.morphologyEx(values.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((width, width), np.uint8)) > 0
    )


def _coloured(labels: Array) -> Array:
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[: len(Compartment), 0] = [CLASS_COLOURS[compartment.region_name] for compartment in Compartment]
    return np.asarray(cv2.applyColorMap(labels, palette))


def compartments_picture(view: Thumbnail, compartments: CompartmentMap) -> Picture:
    labels = view.resampled(compartments.labels, MAP_FACTOR)
    colours = _coloured(labels)
    rgb = tinted(view.rgb, colours, labels == Compartment.PARENCHYMA.value, 0.14)
    rgb = tinted(rgb, colours, labels > Compartment.PARENCHYMA.value, 0.45)
    rgb = tinted(rgb, colours, edge_of(labels, 3) & (labels > 0), 1)
    shown = [c.region_name for c, area in compartments.areas_mm2.items() if area and c != Compartment.GLASS]
    return Picture("regions", "Regions", rgb, view.width_um, [(name, CLASS_COLOURS[name]) for name in shown])


def heat_picture(
    view: Thumbnail, shares: Array, shown: Array, name: str, caption: str, ticks: Sequence[tuple[str, float]]
) -> Picture:
    """`shares` runs from 0 to 1 over the colour scale, on the thumbnail's pixels."""
    return Picture(name, caption, tinted(view.rgb, viridis(shares), shown, 0.8), view.width_um, heat_legend(ticks))


def close_up(survey: Survey, box: Box, zoom: int = CLOSE_UP_ZOOM) -> Array:
    """Read no finer than the image is, since enlarging a picture is quicker than resampling it."""
    finest = min(zoom, math.ceil(survey.grid.mpp / survey.image.scale.mean - 0.01))
    rgb = brightened(survey.image.read(survey.grid.finer(finest), box.finer(finest)), survey)
    return cv2.resize(rgb, (box.width * zoom, box.height * zoom), interpolation=cv2.INTER_CUBIC)


def outlined_close_up(survey: Survey, compartments: CompartmentMap, box: Box, mask: Array) -> Array:
    """Full-resolution pixels with the edge of a mask drawn on them. What was left out is tinted."""
    rgb: Array = close_up(survey, box)
    labels = enlarge(compartments.labels, MAP_FACTOR * CLOSE_UP_ZOOM, box.finer(CLOSE_UP_ZOOM))
    measured = labels == Compartment.PARENCHYMA.value
    fine = cv2.resize(mask * np.uint8(255), None, fx=CLOSE_UP_ZOOM, fy=CLOSE_UP_ZOOM) > 127
    rgb[edge_of(fine) & measured] = OUTLINE_COLOUR
    return tinted(rgb, _coloured(labels), ~measured, 0.35)


def draw_test_line(rgb: Array, left: float, right: float, y: float, marks: Sequence[float], mark_px: int) -> None:
    cv2.line(rgb, (round(left), round(y)), (round(right), round(y)), LINE_COLOUR, 1)
    for x in marks:
        cv2.line(rgb, (round(x), round(y) - mark_px), (round(x), round(y) + mark_px), MARK_COLOUR, 1 + mark_px // 6)


def gallery(cells: Sequence[Array], captions: Sequence[str], columns: int) -> Array:
    """Equally sized pictures in rows, each above a caption in ASCII."""
    height, width = cells[0].shape[0] + 26, cells[0].shape[1] + 6
    sheet = np.full((math.ceil(len(cells) / columns) * height, columns * width, 3), 255, np.uint8)
    for index, (cell, caption) in enumerate(zip(cells, captions, strict=True)):
        top, left = index // columns * height, index % columns * width
        sheet[top : top + cell.shape[0], left : left + cell.shape[1]] = cell
        cv2.putText(
            sheet,
            caption,
            (left + 2, top + height - 9),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.5,
            (40, 40, 40),
            1,
            cv2.LINE_AA,
        )
    return sheet

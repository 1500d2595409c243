"""What lies over the section and is not tissue: pen strokes, an eyepiece's surround, a frame, a scale bar.

Each is told by its shape as well as its colour, since a stain can have any colour that ink has.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from acinus.images.grid import Array, Box, Pixels, bounding_box, enlarge, whole
from acinus.tissue.components import Components, disc

WIDE_FACTOR = 8  # Wide marks are sought on pixels this many times those of the overview.
NARROWEST_MARK_UM, SHORTEST_STROKE_UM, WIDEST_BLUR_UM = 80, 400, 100
DARK_DENSITY, PALEST_INK_DENSITY = 0.7, 0.3
COOL_DENSITY = 0.08  # In red beyond that in green. Haematoxylin and eosin both absorb green most.
LEAST_IN_STROKES = 0.95  # Of all that is blue or green. Stained collagen also runs in thin strands.
MOST_UNEVEN_INK = 0.25
SHORTEST_BAR_UM, BAR_ASPECT, BAR_FILL = 40, 5, 0.8
PURE_DARK, PURE_BRIGHT, PURE_WHITE, GREY_GLASS = 50, 225, 250, 240
LARGEST_PHOTO_PX = 8_000_000  # Of the overview. Scans have no frame or bar.


@dataclass(frozen=True)
class Marks:
    mask: Array
    factor: int  # Overview pixels in one of the mask's.
    glass: Array  # The colour that stands in for them.

    def within(self, box: Box) -> Array:
        """1 on a mark, in overview pixels."""
        return enlarge(self.mask, self.factor, box)


def find_marks(overview: Pixels, small: Array, mpp: float) -> Marks | None:
    """`small` is the overview, shrunk by WIDE_FACTOR."""
    box = whole(overview)
    is_photo = box.width * box.height <= LARGEST_PHOTO_PX
    rgb = overview[box.slices] if is_photo else small
    glass = glass_colour(rgb)
    marks = Marks(wide_marks(small, glass, mpp * WIDE_FACTOR), WIDE_FACTOR, glass)
    if is_photo:
        drawn = cv2.dilate(cv2.bitwise_or(_frame(rgb, glass), _scale_bars(rgb, glass, mpp)), disc(5))
        marks = Marks(cv2.bitwise_or(drawn, marks.within(box)), 1, glass)
    return marks if marks.mask.any() else None


def glass_colour(rgb: Array) -> Array:
    """Pure white around greyer glass is a frame or padding."""
    step = max(1, round((rgb.size / 300_000) ** 0.5))
    pixels = rgb[::step, ::step].reshape(-1, 3)
    unclipped = pixels[pixels.min(axis=1) < PURE_WHITE]
    for sample in (unclipped, pixels):
        if len(sample):
            green = sample[:, 1]
            bright = sample[green >= np.percentile(green, 90)]
            colour = np.median(bright, axis=0)
            # Glass is much of the image, all of one brightness. Where it is clipped, the rest is only tissue.
            if colour.min() > 100 and np.mean(np.abs(green - colour[1]) < 5) > 0.25:
                break
    return np.asarray(np.maximum(colour, 1))


def wide_marks(rgb: Array, glass: Array, mpp: float) -> Array:
    """1 on dark grey, blue or green that is wider than any wall, and on its blurred edge."""
    levels = -np.log(np.maximum(np.arange(256), 1)[:, None] / glass).astype(np.float32)
    red, green, blue = (cv2.LUT(plane, levels[:, index].copy()) for index, plane in enumerate(cv2.split(rgb)))
    least, most = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    wide = disc(round(NARROWEST_MARK_UM / mpp))
    dark = ((least > DARK_DENSITY) & (most < 1.35 * least)).view(np.uint8)
    parts = Components(dark, connectivity=8)  # An eyepiece's surround is wide only in the corners.
    dark = parts.mask(parts.count_in(cv2.erode(dark, wide)) > 0)
    cool = (red - green > COOL_DENSITY) & (red > PALEST_INK_DENSITY) & (dark == 0)
    marks = dark | _strokes(cool, red, wide, mpp)
    return _with_blurred_edge(marks, most, mpp) if marks.any() else marks


def _strokes(cool: Array, density: Array, wide: Array, mpp: float) -> Array:
    strokes = cv2.morphologyEx(cv2.morphologyEx(cool.view(np.uint8), cv2.MORPH_CLOSE, disc(3)), cv2.MORPH_OPEN, wide)
    if not strokes.any():
        return strokes
    parts = Components(strokes, connectivity=8)
    parts.paint(strokes, parts.span < SHORTEST_STROKE_UM / mpp, 0)
    inner = density[cv2.erode(strokes, disc(3)) > 0]
    if not inner.size or cv2.dilate(strokes, wide)[cool].mean() < LEAST_IN_STROKES:
        return np.zeros_like(strokes)
    low, middle, high = np.percentile(inner, [25, 50, 75])
    return strokes if high - low < MOST_UNEVEN_INK * middle else np.zeros_like(strokes)


def _with_blurred_edge(marks: Array, density: Array, mpp: float) -> Array:
    """Marks lie out of focus. They grow for as long as the next ring around them is clearer."""
    before = np.inf
    for _ in range(round(WIDEST_BLUR_UM / mpp)):
        grown = cv2.dilate(marks, disc(3))
        ring = density[grown > marks]
        if not ring.size or (clearest := float(np.percentile(ring, 25))) > before - 0.02:
            break
        marks, before = grown, clearest
    return marks


def _frame(rgb: Array, glass: Array) -> Array:
    """Whole rows and columns of black at the edges, or of white where the glass is grey."""
    blank: Array = cv2.inRange(rgb, (0, 0, 0), tuple((0.25 * glass).tolist()))
    if glass.min() < GREY_GLASS:
        blank |= cv2.inRange(rgb, (PURE_WHITE,) * 3, (255,) * 3)
    rows, columns = (np.flatnonzero(blank.mean(axis=axis) < 0.98 * 255) for axis in (1, 0))
    frame = np.zeros_like(blank)
    if rows.size and columns.size:
        frame[:] = 1
        frame[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] = 0
    return frame


def _scale_bars(rgb: Array, glass: Array, mpp: float) -> Array:
    """A level bar in one of a screen's pure colours, with the lettering and the box that go with it."""
    is_pure = np.logical_and.reduce([(plane <= PURE_DARK) | (plane >= PURE_BRIGHT) for plane in cv2.split(rgb)])
    coloured = is_pure & (cv2.inRange(rgb, (PURE_BRIGHT,) * 3, (255,) * 3) == 0)
    white = (cv2.inRange(rgb, (PURE_WHITE,) * 3, (255,) * 3) > 0) & (glass.min() < GREY_GLASS)
    drawn, bars = np.zeros(rgb.shape[:2], np.uint8), []
    for pixels in (coloured, white):
        if not pixels.any():
            continue
        shapes = Components(pixels.view(np.uint8), connectivity=8)
        is_surround = shapes.touches_edge & (shapes.span > max(pixels.shape) / 2)
        shapes.paint(drawn, ~is_surround, 1)
        bars += _level_bars(pixels.view(np.uint8) & drawn, shapes, mpp)
    found = np.zeros_like(drawn)
    for bar in bars:
        near = bar.grown(bar.width // 2).clipped(whole(drawn)).slices
        found[near][bounding_box(drawn[near]).slices] = 1
    return found


def _level_bars(pixels: Array, shapes: Components, mpp: float) -> list[Box]:
    level = cv2.morphologyEx(pixels, cv2.MORPH_OPEN, np.ones((1, round(SHORTEST_BAR_UM / mpp) | 1), np.uint8))
    runs = Components(level, connectivity=4)
    width, height = runs.bounds[2:] - runs.bounds[:2]
    is_bar = (runs.area > 0) & (width >= BAR_ASPECT * height) & (runs.area >= BAR_FILL * width * height)
    boxes = {label: runs.box(label) for label in np.flatnonzero(is_bar).tolist()}
    # A bar is most of its shape, but for ticks. A level sliver of a blot or an airspace is not.
    return [
        box
        for label, box in boxes.items()
        if 2 * runs.area[label] > shapes.area[shapes.label_at(*runs.pixel_of(label))]
    ]

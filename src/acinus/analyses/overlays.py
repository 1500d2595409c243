"""What a viewer can lay over an image, at any zoom."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from acinus.images.grid import Array, Box, Grid, nearest_part, whole
from acinus.images.regions import CLASS_COLOURS, Colour
from acinus.tissue.classes import Compartment

Legend = Sequence[tuple[str, Colour]]
VIRIDIS = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_VIRIDIS)[..., ::-1].copy()
FINEST_STEPS = 2.5  # A mask is worked out afresh only where a viewer's pixel is at most this many of its own.


@dataclass(frozen=True)
class Overlay:
    title: str
    legend: Legend
    paint: Callable[[Grid, Box], Array]  # RGBA for a box of the viewer's grid.


def resampled(values: Array, own: Grid, view: Grid, box: Box, held: Box | None = None) -> Array:
    """A map's value under the middle of each of the viewer's pixels. `values` holds `held`, or all of its grid."""
    held = held or whole(values)
    columns, rows = (
        np.clip(
            ((np.arange(*box[axis::2]) + 0.5) * view.step[axis] / own.step[axis]).astype(int),
            held[axis],
            held[axis + 2] - 1,
        )
        - held[axis]
        for axis in range(2)
    )
    return np.asarray(values[np.ix_(rows, columns)])


def class_overlay(title: str, classes: Array, grid: Grid, legend: Legend, first: int = 0) -> Overlay:
    """The value `first` has the legend's first colour. Values outside the legend are clear."""
    palette = np.zeros((256, 4), np.uint8)
    palette[first : first + len(legend)] = [(*colour, 255) for _, colour in legend]
    return Overlay(title, legend, lambda view, box: palette[resampled(classes, grid, view, box)])


def compartment_overlay(labels: Array, grid: Grid) -> Overlay:
    names = [compartment.region_name for compartment in Compartment][1:]
    return class_overlay("Regions", labels, grid, [(name, CLASS_COLOURS[name]) for name in names], first=1)


def viridis(shares: Array) -> Array:
    return cv2.applyColorMap(cv2.convertScaleAbs(np.fmax(shares, 0), alpha=255), VIRIDIS)


def heat_legend(ticks: Sequence[tuple[str, float]]) -> Legend:
    return [(text, tuple(viridis(np.array([[share]]))[0, 0].tolist())) for text, share in ticks]


def heat_overlay(title: str, shares: Array, grid: Grid, ticks: Sequence[tuple[str, float]]) -> Overlay:
    """`shares` runs from 0 to 1 over the colour scale, and is NaN where there is nothing to show."""

    def paint(view: Grid, box: Box) -> Array:
        values = resampled(shares, grid, view, box)
        return np.dstack([viridis(values), ~np.isnan(values) * np.uint8(255)])

    return Overlay(title, heat_legend(ticks), paint)


def mask_overlay(
    title: str, colour: Colour, grid: Grid, read: Callable[[Box], Array], coarse: tuple[Array, Grid]
) -> Overlay:
    """From afar, `coarse` stands in: the share of each of its pixels that is in the mask, from 0 to 255."""

    def paint(view: Grid, box: Box) -> Array:
        if view.step[0] > FINEST_STEPS * grid.step[0]:
            cover = resampled(*coarse, view, box)
        else:
            corners = grid.from_file(view.to_file(np.reshape(box, (2, 2))))
            held = nearest_part(Box(*corners.astype(int).ravel().tolist()).grown(1), grid.box)
            cover = (resampled(read(held), grid, view, box, held) > 0) * np.uint8(255)
        return np.dstack([np.full((*cover.shape, 3), colour, np.uint8), cover])

    return Overlay(title, [(title, colour)], paint)


def line_overlay(grid: Grid, lines: Sequence[tuple[Box, Array, int]], legend: Legend) -> Overlay:
    """Each line has its marks, in pixels from its start, and its colour's place in the legend. Marks get the last."""

    def paint(view: Grid, box: Box) -> Array:
        rgba, (x_scale, y_scale) = np.zeros((box.height, box.width, 4), np.uint8), np.divide(grid.step, view.step)
        for line, marks, kind in lines:
            y, reach = round((line.top + 0.5) * y_scale - box.top), round(min(6, 6 * y_scale))
            if -8 <= y < box.height + 8:
                left, right = (round(x * x_scale - box.left) for x in (line.left, line.right))
                cv2.line(rgba, (left, y), (right, y), (*legend[kind][1], 255), 2)
                places = np.round((line.left + marks) * x_scale - box.left).astype(int)
                for x in places[(places >= -1) & (places <= box.width)].tolist():
                    cv2.line(rgba, (x, y - reach), (x, y + reach), (*legend[-1][1], 255), 2)
        return rgba

    return Overlay("Test lines", legend, paint)

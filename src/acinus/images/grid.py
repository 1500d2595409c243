"""Rectangles, and the grids of square pixels that analyses work on."""

from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Box(NamedTuple):
    """Pixels from (left, top) up to but excluding (right, bottom)."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin: int) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def moved(self, across: int, down: int) -> "Box":
        return Box(self.left + across, self.top + down, self.right + across, self.bottom + down)

    def clipped(self, to: "Box") -> "Box":
        return Box(
            max(self.left, to.left),
            max(self.top, to.top),
            min(self.right, to.right),
            min(self.bottom, to.bottom),
        )

    def inside(self, outer: "Box") -> tuple[slice, slice]:
        """Where this box lies in an array that holds `outer`."""
        return self.moved(-outer.left, -outer.top).slices

    def finer(self, factor: int) -> "Box":
        return Box(*(edge * factor for edge in self))

    def coarser(self, factor: int) -> "Box":
        """The box that covers this one on a grid with pixels `factor` times as large."""
        return Box(self.left // factor, self.top // factor, ceil(self.right / factor), ceil(self.bottom / factor))

    def tiles(self, size: int) -> list["Box"]:
        return [
            Box(left, top, left + size, top + size).clipped(self)
            for top in range(self.top, self.bottom, size)
            for left in range(self.left, self.right, size)
        ]


@dataclass(frozen=True)
class Grid:
    """Square pixels of `mpp` µm laid over an image. `step` is one of them in the file's pixels (x, y)."""

    mpp: float
    width: int
    height: int
    step: tuple[float, float]

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def pixel_mm2(self) -> float:
        return self.mpp**2 / 1e6

    def coarser(self, factor: int) -> "Grid":
        box = self.box.coarser(factor)
        return Grid(self.mpp * factor, box.width, box.height, (self.step[0] * factor, self.step[1] * factor))

    def finer(self, factor: int) -> "Grid":
        box = self.box.finer(factor)
        return Grid(self.mpp / factor, box.width, box.height, (self.step[0] / factor, self.step[1] / factor))

    def pixels(self, length_um: float) -> int:
        return max(1, round(length_um / self.mpp))

    def to_file(self, xy: Array) -> Array:
        """Points in the file's full-resolution pixels. On both grids, pixel corners are whole numbers."""
        return np.asarray(xy * self.step)

    def from_file(self, xy: Array) -> Array:
        return np.asarray(xy / self.step)


class Pixels(Protocol):
    """An array, or something that is cut like one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, place: tuple[slice, slice], /) -> Array: ...


def whole(array: Pixels) -> Box:
    return Box(0, 0, array.shape[1], array.shape[0])


def bounding_box(mask: Array) -> Box:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Box(left, top, left + width, top + height)


def crop(array: Pixels, box: Box) -> Array:
    """Part of an array. Beyond its edge, the edge repeats."""
    inner = nearest_part(box, whole(array))
    return extend(array[inner.slices], inner, box)


def nearest_part(box: Box, bounds: Box) -> Box:
    """The part of `box` within `bounds`, or the nearest row or column if there is none."""
    left, top = min(max(box.left, 0), bounds.right - 1), min(max(box.top, 0), bounds.bottom - 1)
    return Box(left, top, max(min(box.right, bounds.right), left + 1), max(min(box.bottom, bounds.bottom), top + 1))


def extend(pixels: Array, held: Box, wanted: Box) -> Array:
    """Repeat the edge of `pixels`, which hold one box, to fill another."""
    if held == wanted:
        return pixels
    left, top = max(held.left - wanted.left, 0), max(held.top - wanted.top, 0)
    right, bottom = max(wanted.right - held.right, 0), max(wanted.bottom - held.bottom, 0)
    padded = cv2.copyMakeBorder(pixels, top, bottom, left, right, cv2.BORDER_REPLICATE)
    return padded[wanted.inside(Box(held.left - left, held.top - top, 0, 0))]


def enlarge(coarse: Array, factor: int, box: Box, smooth: bool = False) -> Array:
    """`box` of a map whose pixels are `factor` times as large. A pixel's value doesn't depend on the box."""
    cover = box.coarser(factor).grown(1)
    how = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST
    fine = cv2.resize(crop(coarse, cover), None, fx=factor, fy=factor, interpolation=how)
    return fine[box.inside(cover.finer(factor))]


def shrink(fine: Array, factor: int) -> Array:
    """The mean of each square of `factor` pixels."""
    cover = whole(fine).coarser(factor)
    pixels = crop(fine, cover.finer(factor))
    # OpenCV halves far faster than it shrinks by any other factor.
    while factor % 2 == 0:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_AREA)
        factor //= 2
    return cv2.resize(pixels, (cover.width, cover.height), interpolation=cv2.INTER_AREA) if factor > 1 else pixels


def spread_over(cells: Array, count: int, cell_px: int) -> list[Box]:
    """Up to `count` of the chosen cells, evenly spread, as boxes of a finer grid."""
    rows, columns = np.nonzero(cells)
    picks = np.unique(((np.arange(count) + 0.5) / count * len(rows)).astype(int))[: len(rows)]
    return [
        Box(x, y, x + 1, y + 1).finer(cell_px)
        for x, y in zip(columns[picks].tolist(), rows[picks].tolist(), strict=True)
    ]

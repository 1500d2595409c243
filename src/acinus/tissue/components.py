"""Connected parts of a mask. Sizes come from runs of pixels, which are far fewer than pixels."""

from functools import cached_property

import cv2
import numpy as np

from acinus.images.grid import Array


class Components:
    """Arrays of sizes are indexed by label. Label 0 is the background, with area 0."""

    def __init__(self, mask: Array, connectivity: int) -> None:
        self.labels: Array
        self.count, self.labels = cv2.connectedComponents(mask, connectivity=connectivity)
        self._height, self._width = mask.shape
        framed = cv2.copyMakeBorder(mask, 0, 0, 1, 1, cv2.BORDER_CONSTANT, value=0).ravel()
        changes = np.flatnonzero(framed[1:] != framed[:-1])
        self._length = changes[1::2] - changes[::2]
        self._y, self._x = np.divmod(changes[::2], self._width + 2)
        self._start = self._y * self._width + self._x
        self._label = self.labels.ravel()[self._start].astype(np.intp)
        self.area = np.bincount(self._label, self._length, self.count).astype(np.int64)

    @cached_property
    def bounds(self) -> Array:
        """Four rows: left, top, right, bottom."""
        bounds = np.zeros((4, self.count), np.int64)
        bounds[:2] = max(self._height, self._width)
        np.minimum.at(bounds[0], self._label, self._x)
        np.minimum.at(bounds[1], self._label, self._y)
        np.maximum.at(bounds[2], self._label, self._x + self._length)
        np.maximum.at(bounds[3], self._label, self._y + 1)
        return bounds

    @property
    def span(self) -> Array:
        """The diagonal of each bounding box."""
        left, top, right, bottom = self.bounds
        span: Array = np.hypot(right - left, bottom - top)
        return span

    @property
    def touches_edge(self) -> Array:
        left, top, right, bottom = self.bounds
        touches: Array = (left == 0) | (top == 0) | (right == self._width) | (bottom == self._height)
        return touches

    def count_in(self, mask: Array) -> Array:
        """How many of each component's pixels lie in a mask."""
        return np.bincount(self.labels[mask > 0], minlength=self.count)

    def paint(self, target: Array, chosen: Array, value: int) -> None:
        """Set the pixels of the chosen components in `target`."""
        runs = chosen[self._label]
        lengths = self._length[runs]
        before = np.cumsum(lengths) - lengths
        np.put(target, np.repeat(self._start[runs] - before, lengths) + np.arange(lengths.sum()), value)


def disc(diameter_px: int) -> Array:
    """A round structuring element. Its size is odd, so that opening and closing move nothing."""
    radius = diameter_px // 2
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    inside: Array = x**2 + y**2 <= (radius + 0.5) ** 2
    return inside.astype(np.uint8)

"""Tiles from an image that is stored in strips. Each strip spans the image, so it is kept for the tiles beside."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable

import numpy as np

from acinus.images.grid import Array, Box, shrink
from acinus.images.source import in_colour_mode

KEPT_BYTES = 400_000_000
BAND_ROWS = 64  # A multiple of every factor by which bands are shrunk.


class StripCache:
    def __init__(self, size: tuple[int, int], strip_rows: int, decode: Callable[[Box], Array]) -> None:
        self._whole, self._decode = Box(0, 0, *size), decode
        self._rows = math.ceil(strip_rows / BAND_ROWS) * BAND_ROWS
        self._bands: OrderedDict[tuple[int, int, bool], Array] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()
        # Then bands are kept only as fine and as coloured as they are asked for, so that a row of tiles fits.
        self.is_partial = 3 * math.prod(size) > KEPT_BYTES

    def read(self, box: Box, factor: int, grey: bool) -> Array:
        """`box` of the image shrunk by `factor`."""
        rows = self._rows // factor
        parts = []
        for index in range(box.top // rows, math.ceil(box.bottom / rows)):
            top = index * rows
            band = self._band(index, factor, grey and self.is_partial)
            parts.append(band[max(0, box.top - top) : box.bottom - top, box.left : box.right].copy())
        return in_colour_mode(np.concatenate(parts), grey)

    def _band(self, index: int, factor: int, grey: bool) -> Array:
        key = index, factor, grey
        with self._lock:
            if key not in self._bands:
                box = Box(0, index * self._rows, self._whole.right, (index + 1) * self._rows).clipped(self._whole)
                self._bands[key] = shrink(in_colour_mode(self._decode(box), grey), factor)
                self._bytes += self._bands[key].nbytes
            self._bands.move_to_end(key)
            while self._bytes > KEPT_BYTES and len(self._bands) > 1:
                self._bytes -= self._bands.popitem(last=False)[1].nbytes
            return self._bands[key]

"""Decoded pixels that are needed again, but are too many to hold in memory."""

import shutil
import tempfile
import threading
import weakref

import numpy as np

from acinus.errors import disk_errors
from acinus.images.grid import Array, Box


class SpilledPixels:
    """Like an RGB array, in a temporary file. It is written by whole tiles, and read by any two slices."""

    def __init__(self, box: Box, tile_px: int) -> None:
        self.shape = box.height, box.width, 3
        self._box, self._tile_px = box, tile_px
        self._offsets: dict[Box, int] = {}
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._file.close)

    def tiles_under(self, box: Box) -> list[Box]:
        return box.coarser(self._tile_px).finer(self._tile_px).clipped(self._box).tiles(self._tile_px)

    def __contains__(self, tile: Box) -> bool:
        return tile in self._offsets

    def __setitem__(self, place: tuple[slice, slice], rgb: Array) -> None:
        with self._lock, disk_errors(f"A temporary file in {tempfile.gettempdir()}", "Free some space there."):
            self._offsets[_box_of(place)] = self._file.seek(0, 2)
            self._file.write(np.ascontiguousarray(rgb).data)
            self._file.flush()

    def __getitem__(self, place: tuple[slice, slice]) -> Array:
        box = _box_of(place)
        out = np.empty((box.height, box.width, 3), np.uint8)
        for tile in self.tiles_under(box):
            part = tile.clipped(box)
            rows = np.empty((part.height, tile.width, 3), np.uint8)
            with self._lock:
                self._file.seek(self._offsets[tile] + (part.top - tile.top) * tile.width * 3)
                self._file.readinto(rows.data)
            out[part.inside(box)] = rows[:, part.inside(tile)[1]]
        return out


def has_room_for(pixels: int) -> bool:
    """With plenty to spare, since each worker may want as much."""
    return shutil.disk_usage(tempfile.gettempdir()).free > 10 * 3 * pixels


def _box_of(place: tuple[slice, slice]) -> Box:
    rows, columns = place
    return Box(columns.start, rows.start, columns.stop, rows.stop)

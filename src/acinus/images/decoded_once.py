"""A coarser level for a file that lacks one, so that several passes decode each pixel only once."""

import threading

from acinus.images.grid import Array, Box, shrink
from acinus.images.source import Source, in_colour_mode
from acinus.images.spill import SpilledPixels

TILE_PX = 1024


class WithReducedLevel(Source):
    """The new level is the last. Its tiles are made when they are first read."""

    def __init__(self, source: Source, level: int, factor: int) -> None:
        self.levels = [*source.levels, source.levels[level].reduced(factor)]
        self._source, self._level, self._factor = source, level, factor
        self._pixels = SpilledPixels(self.levels[-1].box, TILE_PX)
        self._locks = {tile: threading.Lock() for tile in self.levels[-1].box.tiles(TILE_PX)}

    def read(self, level: int, box: Box, grey: bool) -> Array:
        if level < len(self._source.levels):
            return self._source.read(level, box, grey)
        for tile in self._pixels.tiles_under(box):
            with self._locks[tile]:
                if tile not in self._pixels:
                    stored = tile.finer(self._factor).clipped(self.levels[self._level].box)
                    self._pixels[tile.slices] = shrink(self._source.read(self._level, stored, grey=False), self._factor)
        return in_colour_mode(self._pixels[box.slices], grey)

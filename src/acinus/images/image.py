"""A source with a known scale: pixels at any size in micrometres."""

import math

import cv2
import numpy as np

from acinus.images.decoded_once import WithReducedLevel
from acinus.images.grid import Array, Box, Grid, extend, nearest_part, shrink
from acinus.images.opening import decoder_errors
from acinus.images.source import Scale, Source
from acinus.images.spill import has_room_for

# A grid this close to whole pixels of the file uses them as they are, which is faster and sharper.
SNAP = 0.02
# The most that is decoded for one piece of a read, along each side.
PIECE_PX = 4608
WORTH_KEEPING_PX = 50_000_000


def _whole_factor(step: tuple[float, float]) -> int:
    return max(1, int(min(step) + 0.03))


class Image:
    def __init__(self, source: Source, scale: Scale) -> None:
        self.source = source
        self.scale = scale
        self.width, self.height = source.levels[0].width, source.levels[0].height

    def grid(self, mpp: float) -> Grid:
        """A grid with pixels within 2% of `mpp`."""
        step = mpp / self.scale.x, mpp / self.scale.y
        whole = round(step[0])
        if abs(whole / step[0] - 1) <= SNAP and math.isclose(*step, rel_tol=1e-3):
            mpp, step = whole * self.scale.mean, (whole, whole)
        return Grid(mpp, max(1, int(self.width / step[0])), max(1, int(self.height / step[1])), step)

    def for_passes(self, fine: Grid, coarse: Grid) -> "Image":
        """The same image, to be read on both grids. If both would decode one large level, that is done once."""
        index, step = self._level_for(fine)
        level, factor = self.source.levels[index], _whole_factor(step)
        pixels = level.width * level.height
        is_decoded_twice = index == self._level_for(coarse)[0] and factor > 1 and pixels > WORTH_KEEPING_PX
        if is_decoded_twice and has_room_for(pixels // factor**2):
            return Image(WithReducedLevel(self.source, index, factor), self.scale)
        return self

    def read(self, grid: Grid, box: Box, grey: bool = False) -> Array:
        """RGB or luminance. A pixel's value doesn't depend on the box. Beyond the edge, the edge repeats."""
        index, step = self._level_for(grid)
        pieces = box.tiles(max(1, int(PIECE_PX / max(step))))
        if len(pieces) == 1:
            return self._resample(index, step, box, grey)
        out = np.empty((box.height, box.width) if grey else (box.height, box.width, 3), np.uint8)
        for piece in pieces:
            out[piece.inside(box)] = self._resample(index, step, piece, grey)
        return out

    def _level_for(self, grid: Grid) -> tuple[int, tuple[float, float]]:
        """The coarsest that is fine enough, and a pixel of the grid in its own."""
        downsamples = [level.downsample for level in self.source.levels]
        fine_enough = [i for i, (x, y) in enumerate(downsamples) if max(x / grid.step[0], y / grid.step[1]) < 1.03]
        index = max(fine_enough, key=lambda i: round(downsamples[i][0], 1), default=0)
        return index, (grid.step[0] / downsamples[index][0], grid.step[1] / downsamples[index][1])

    def _resample(self, index: int, step: tuple[float, float], box: Box, grey: bool) -> Array:
        """Average whole pixels first, so that the interpolation that follows doesn't alias."""
        factor = _whole_factor(step)
        if step == (factor, factor):
            return self._averaged(index, factor, box, grey)
        # Positions are exact binary fractions, so they don't change with the origin.
        x, y = (
            np.round(((np.arange(start, stop) + 0.5) * along / factor - 0.5) * 32) / 32
            for start, stop, along in ((box.left, box.right, step[0]), (box.top, box.bottom, step[1]))
        )
        needed = Box(int(x[0]), int(y[0]), int(x[-1]), int(y[-1])).grown(3)
        across, down = np.meshgrid((x - needed.left).astype(np.float32), (y - needed.top).astype(np.float32))
        return cv2.remap(self._averaged(index, factor, needed, grey), across, down, cv2.INTER_CUBIC)

    def _averaged(self, index: int, factor: int, box: Box, grey: bool) -> Array:
        wanted = box.finer(factor)
        held = nearest_part(wanted, self.source.levels[index].box)
        with decoder_errors():
            pixels = self.source.read(index, held, grey)
        return shrink(extend(pixels, held, wanted), factor)

"""Zeiss CZI: brightfield mosaics, one scene at a time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import shapely

from acinus.errors import AcinusError
from acinus.images.formats import czi_blocks
from acinus.images.formats.czi_blocks import Block
from acinus.images.grid import Array, Box
from acinus.images.source import (
    COARSEST_STATED_UM,
    MAX_PIXELS_IN_MEMORY,
    Level,
    Scale,
    Source,
    check_size,
    full_scale,
    in_colour_mode,
    to_8_bit,
)

BLOCKS_SAMPLED_FOR_DEPTH = 16
KEPT_BYTES = 150_000_000  # Of decoded blocks, each of which lies under several tiles.
COMPRESSIONS = czi_blocks.RAW, czi_blocks.JPEG_XR, czi_blocks.ZSTD, czi_blocks.ZSTD_WITH_HEADER
LEAST_COVERED = 0.999  # Of the scanned area, by a level of the pyramid.


class CziSource(Source):
    format = "Zeiss CZI"

    def __init__(self, path: Path, scene: int) -> None:
        self._path, scenes = path, czi_blocks.scene_numbers(path)
        self.scenes = len(scenes)
        blocks = [block for block in czi_blocks.stored_blocks(path) if block.index("S") == scenes[scene]]
        _check(blocks)
        axes = sorted({axis for block in blocks for axis in block.spans} - set("XYMSB"))
        places = {axis: sorted({block.index(axis) for block in blocks if block.factor == 1}) for axis in axes}
        self.planes = math.prod(map(len, places.values()))
        by_factor = defaultdict(list)
        for block in sorted(blocks, key=lambda block: block.index("M")):  # Later fields lie on top.
            if all(block.index(axis) == own[len(own) // 2] for axis, own in places.items()):
                by_factor[block.factor].append(block)
        scanned = _covered(by_factor[1])
        area = Box(*map(int, scanned.bounds))
        self._layers = [
            _Layer(own, area, factor)
            for factor, own in sorted(by_factor.items())
            if factor >= 1 and _covered(own).intersection(scanned).area >= LEAST_COVERED * scanned.area
        ]
        self.levels = [Level(area.width, area.height).reduced(layer.factor) for layer in self._layers]
        largest = max(math.prod(block.shape) for block in blocks)
        self._pixels = lru_cache(max(1, KEPT_BYTES // largest))(self._decode)
        size = czi_blocks.pixel_size_um(path)
        if all(0 < side < COARSEST_STATED_UM for side in size):
            self.scale = Scale(*size, "Zeiss metadata")

    @cached_property
    def _white(self) -> float:
        blocks = self._layers[0].blocks
        sample = blocks[:: math.ceil(len(blocks) / BLOCKS_SAMPLED_FOR_DEPTH)]
        return max(full_scale(czi_blocks.decode(self._path, block)) for block in sample)

    def _decode(self, block: Block) -> Array:
        values = czi_blocks.decode(self._path, block)
        if max(abs(np.subtract(values.shape[:2], block.shape[:2]))) > 1:  # Scanners' streams can be one pixel off.
            raise ValueError("a block of its pixels has the wrong size")
        return to_8_bit(values, 255 if values.dtype == np.uint8 else self._white)

    def read(self, level: int, box: Box, grey: bool) -> Array:
        out = np.full((box.height, box.width) if grey else (box.height, box.width, 3), 255, np.uint8)
        for block, place in self._layers[level].under(box):
            pixels = self._pixels(block)
            part = place.clipped(box).clipped(Box(0, 0, *pixels.shape[1::-1]).moved(*place[:2]))
            if part.width and part.height:
                out[part.inside(box)] = in_colour_mode(pixels[part.inside(place)], grey)
        if level:  # A pyramid's blocks are filled up with any colour where nothing was scanned.
            factor, is_gap = self._layers[level].factor, np.ones(out.shape[:2], bool)
            for _, place in self._layers[0].under(box.finer(factor)):
                is_gap[place.coarser(factor).clipped(box).inside(box)] = False
            out[is_gap] = 255
        return out

    def close(self) -> None:
        self._pixels.cache_clear()


class _Layer:
    """The blocks of one level, placed in its pixels."""

    def __init__(self, blocks: list[Block], area: Box, factor: int) -> None:
        self.blocks, self.factor = blocks, factor
        corners = np.round((np.array([block.box[:2] for block in blocks]) - area[:2]) / factor).astype(int)
        self._places = np.c_[corners, corners + [block.shape[1::-1] for block in blocks]]

    def under(self, box: Box) -> Iterator[tuple[Block, Box]]:
        overlaps = (self._places[:, :2] < box[2:]).all(axis=1) & (self._places[:, 2:] > box[:2]).all(axis=1)
        return ((self.blocks[index], Box(*self._places[index].tolist())) for index in np.flatnonzero(overlaps))


def _covered(blocks: Sequence[Block]) -> shapely.Geometry:
    return shapely.union_all([shapely.box(*block.box) for block in blocks])


def _check(blocks: Sequence[Block]) -> None:
    if len({block.index("C") for block in blocks}) > 1:
        raise AcinusError("The image has several channels, as in fluorescence. Acinus needs a brightfield image.")
    for block in blocks:
        if block.pixel_type not in czi_blocks.PIXEL_TYPES or block.compression not in COMPRESSIONS:
            raise AcinusError("This CZI file stores its pixels in a rare way. Export the image as OME-TIFF with ZEN.")
        check_size(*block.shape[1::-1], MAX_PIXELS_IN_MEMORY)

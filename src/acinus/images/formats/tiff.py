"""TIFF, OME-TIFF and Aperio slides: their scenes, levels and scale."""

import math
import threading
from functools import cache
from pathlib import Path

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from acinus.images.formats.tiff_plane import JPEG_MODES, Plane
from acinus.images.formats.tiff_scale import stated_scale
from acinus.images.formats.tiff_scenes import scene_series
from acinus.images.grid import Array, Box
from acinus.images.source import (
    Source,
    pyramid_level,
)


class TiffSource(Source):
    def __init__(self, path: Path, scene: int) -> None:
        self._tiff = tiff = TiffFile(path)
        try:
            self._describe(tiff, scene)
        except Exception:
            tiff.close()
            raise

    def _describe(self, tiff: TiffFile, scene: int) -> None:
        self.format = "Aperio SVS" if tiff.is_svs else "OME-TIFF" if tiff.is_ome else "TIFF"
        scenes = scene_series(tiff)
        self.scenes = len(scenes)
        series = tiff.series[scenes[scene]]
        self.planes = math.prod(n for axis, n in zip(series.axes, series.shape, strict=True) if axis not in "YXSC")
        lock = threading.Lock()
        stored = [Plane(level, lock) for level in _stored_levels(tiff, series)]
        if stored[0].page.dtype != np.uint8:
            white = cache(stored[0].sampled_white)  # Not before pixels are wanted.
            for plane in stored:
                plane.white = white
        self.scale = stated_scale(tiff, stored[0].page, scenes[scene])
        width_um = self.scale.x * stored[0].size[0] if self.scale else math.inf
        self._served = [
            (plane, factor)
            for factor in JPEG_MODES
            for plane in stored
            if factor == 1 or plane.reduces_by(factor, width_um / plane.size[0])
        ]
        self.levels = [pyramid_level(plane.size, stored[0].size).reduced(factor) for plane, factor in self._served]

    def read(self, level: int, box: Box, grey: bool) -> Array:
        plane, factor = self._served[level]
        return plane.read(box, factor, grey)

    def close(self) -> None:
        self._tiff.close()


def _stored_levels(tiff: TiffFile, series: TiffPageSeries) -> list[TiffPageSeries]:
    """tifffile takes an Aperio file's second page for its thumbnail, but converters put a level there."""
    tiled = [other for other in tiff.series[1:2] if tiff.is_svs and other.keyframe.is_tiled]
    return [series.levels[0], *tiled, *series.levels[1:]]

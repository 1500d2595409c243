"""Scanner formats that OpenSlide reads."""

from pathlib import Path

import numpy as np
import openslide

from acinus.images.grid import Array, Box
from acinus.images.source import Level, Scale, Source, in_colour_mode, pyramid_level, to_8_bit


class SlideSource(Source):
    """Coordinates start at the corner of the scanned area, as in QuPath."""

    def __init__(self, path: Path) -> None:
        self._slide = slide = openslide.OpenSlide(path)
        facts = slide.properties
        self.format = facts["openslide.vendor"]
        self._origin = int(facts.get("openslide.bounds-x", 0)), int(facts.get("openslide.bounds-y", 0))
        width = int(facts.get("openslide.bounds-width", slide.dimensions[0]))
        height = int(facts.get("openslide.bounds-height", slide.dimensions[1]))
        downsamples = [pyramid_level(size, slide.dimensions).downsample for size in slide.level_dimensions]
        self.levels = [Level(max(1, int(width / x)), max(1, int(height / y)), (x, y)) for x, y in downsamples]
        x, y = (float(facts.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
        if x > 0 and y > 0:
            self.scale = Scale(x, y, f"{self.format} metadata")

    def read(self, level: int, box: Box, grey: bool) -> Array:
        # OpenSlide divides by its own downsample, and blurs if the result is far from a whole pixel.
        downsample = self._slide.level_downsamples[level]
        left, top = (
            round((round(origin / downsample) + edge) * downsample)
            for origin, edge in zip(self._origin, box[:2], strict=True)
        )
        rgba = np.asarray(self._slide.read_region((left, top), level, (box.width, box.height)))
        return in_colour_mode(to_8_bit(rgba, 255), grey)

    def close(self) -> None:
        self._slide.close()


def vendor_of(path: Path) -> str | None:
    return openslide.OpenSlide.detect_format(path)

"""Scanner formats that OpenSlide reads."""

from pathlib import Path

import numpy as np
import openslide

from acinus.images.grid import Array, Box
from acinus.images.source import COARSEST_STATED_UM, Level, Scale, Source, in_colour_mode, pyramid_level, to_8_bit

NDPI_LENS_TAG, NDPI_DEPTH_TAG = 65421, 65424


class SlideSource(Source):
    """Coordinates start at the corner of the scanned area, as in QuPath."""

    def __init__(self, path: Path) -> None:
        self._slide = slide = openslide.OpenSlide(path)
        facts = slide.properties
        self.format = facts["openslide.vendor"]
        self.origin = int(facts.get("openslide.bounds-x", 0)), int(facts.get("openslide.bounds-y", 0))
        width = int(facts.get("openslide.bounds-width", slide.dimensions[0]))
        height = int(facts.get("openslide.bounds-height", slide.dimensions[1]))
        downsamples = [pyramid_level(size, slide.dimensions).downsample for size in slide.level_dimensions]
        self.levels = [Level(max(1, int(width / x)), max(1, int(height / y)), (x, y)) for x, y in downsamples]
        x, y = (float(facts.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
        self._depths = focal_depths(path) if path.suffix.lower() == ".ndpi" else [0]
        self.planes = len(self._depths)
        if min(x, y) > 0 and max(x, y) < COARSEST_STATED_UM:
            self.scale = Scale(x, y, f"{self.format} metadata")
            offsets_nm = [facts.get(f"hamamatsu.{axis}OffsetFromSlideCentre") for axis in "XY"]
            if offsets_nm[0] and offsets_nm[1]:
                self.slide_centre = (
                    width / 2 - float(offsets_nm[0]) / 1000 / x,
                    height / 2 - float(offsets_nm[1]) / 1000 / y,
                )

    @property
    def plane(self) -> int:
        return self._depths.index(0)

    def read(self, level: int, box: Box, grey: bool) -> Array:
        # OpenSlide divides by its own downsample, and blurs if the result is far from a whole pixel.
        downsample = self._slide.level_downsamples[level]
        left, top = (
            round((round(origin / downsample) + edge) * downsample)
            for origin, edge in zip(self.origin, box[:2], strict=True)
        )
        rgba = np.asarray(self._slide.read_region((left, top), level, (box.width, box.height)))
        return in_colour_mode(to_8_bit(rgba, 255), grey)

    def close(self) -> None:
        self._slide.close()


def focal_depths(path: Path) -> list[int]:
    """Of a Hamamatsu z-stack. OpenSlide serves the plane at depth 0, and doesn't mention the others."""
    from tifffile import TiffFile

    with TiffFile(path) as tiff:
        tags = [page.aspage().tags for page in tiff.pages]
        return sorted({0, *(own.valueof(NDPI_DEPTH_TAG, 0) for own in tags if own.valueof(NDPI_LENS_TAG, 0) > 0)})


def vendor_of(path: Path) -> str | None:
    return openslide.OpenSlide.detect_format(path)

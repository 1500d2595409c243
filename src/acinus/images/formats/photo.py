"""JPEG, PNG and other formats that can only be decoded whole."""

import threading
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image as Pillow

from acinus.images.grid import Array, Box
from acinus.images.source import MAX_PIXELS_IN_MEMORY, ArraySource, Level, Source, check_size

__all__ = ["PhotoSource", "Pillow"]

# Pillow's own limit is below the size of a stitched lobe. Ours is checked before decoding.
Pillow.MAX_IMAGE_PIXELS = None


class PhotoSource(Source):
    """Pixels are served as stored: EXIF rotation is not applied, as in QuPath and ImageJ."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with Pillow.open(path) as photo:
            self.format = str(photo.format)
            full = Level(*photo.size)
        check_size(full.width, full.height, MAX_PIXELS_IN_MEMORY, "Save it as a tiled TIFF.")
        self.levels = [full]
        self._decoded: ArraySource | None = None
        self._lock = threading.Lock()

    def read(self, level: int, box: Box, grey: bool) -> Array:
        with self._lock:
            if self._decoded is None:
                self._decoded = ArraySource(self._decode())
        return self._decoded.read(level, box, grey)

    def _decode(self) -> Array:
        if self.format == "PNG":  # Pillow keeps only the upper byte of 16-bit colour.
            return imagecodecs.png_decode(self._path.read_bytes())
        with Pillow.open(self._path) as photo:
            return np.asarray(photo if photo.mode in ("L", "RGB", "RGBA") else photo.convert("RGBA"))

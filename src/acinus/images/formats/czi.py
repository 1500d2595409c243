"""Zeiss CZI: brightfield mosaics, one scene at a time."""

import threading
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from pylibCZIrw import czi

from acinus.errors import AcinusError
from acinus.images.formats.czi_directory import stored_blocks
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

DEPTH_SAMPLE_PX = 2048
KEPT_BYTES = 200_000_000  # Of decoded blocks, each of which lies under several tiles.


class CziSource(Source):
    format = "Zeiss CZI"

    def __init__(self, path: Path, scene: int) -> None:
        # The library allocates what a block claims.
        for block in stored_blocks(path):
            check_size(block["X"].stored, block["Y"].stored, MAX_PIXELS_IN_MEMORY)
        self._file = file = czi.CziReader(str(path), cache_options=czi.CacheOptions(max_memory_usage=KEPT_BYTES))
        self._lock = threading.Lock()
        scenes = file.scenes_bounding_rectangle_no_pyramid
        self.scenes = max(1, len(scenes))
        self._scene = sorted(scenes)[scene] if scenes else None
        self._area = file.total_bounding_rectangle_no_pyramid if self._scene is None else scenes[self._scene]
        spans = {axis: span for axis, span in file.total_bounding_box.items() if axis not in "XY"}
        if spans["C"][1] - spans["C"][0] > 1:
            file.close()
            raise AcinusError("The image has several channels, as in fluorescence. Acinus needs a brightfield image.")
        self._plane = {axis: (start + stop) // 2 for axis, (start, stop) in spans.items()}
        self.planes = int(np.prod([stop - start for start, stop in spans.values()]))
        self.levels = [Level(self._area.w, self._area.h)]
        scaling = file.metadata["ImageDocument"]["Metadata"].get("Scaling") or {}
        distances = (scaling.get("Items") or {}).get("Distance") or []
        metres = {item["@Id"]: float(item.get("Value") or 0) for item in distances if isinstance(item, dict)}
        if all(0 < metres.get(axis, 0) * 1e6 < COARSEST_STATED_UM for axis in "XY"):
            self.scale = Scale(metres["X"] * 1e6, metres["Y"] * 1e6, "Zeiss metadata")

    @cached_property
    def _white(self) -> float:
        if next(iter(self._file.pixel_types.values())) in ("Bgr24", "Gray8"):
            return 255.0
        zoom = min(1.0, DEPTH_SAMPLE_PX / max(self._area.w, self._area.h))
        return full_scale(self._file.read(self._area, self._plane, self._scene, zoom))

    def read(self, level: int, box: Box, grey: bool) -> Array:
        area = (self._area.x + box.left, self._area.y + box.top, box.width, box.height)
        with self._lock:
            white = self._white
            bgr = self._file.read(area, self._plane, self._scene, background_pixel=czi.Color(1, 1, 1))
        pixels = to_8_bit(bgr, white)
        return in_colour_mode(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels, grey)

    def close(self) -> None:
        self._file.close()

"""Zeiss CZI: brightfield mosaics, one scene at a time."""

import threading
from pathlib import Path

import numpy as np
from pylibCZIrw import czi

from acinus.errors import AcinusError
from acinus.images.grid import Array, Box
from acinus.images.source import Level, Scale, Source, full_scale, in_colour_mode, to_8_bit

DEPTH_SAMPLE_PX = 2048


class CziSource(Source):
    format = "Zeiss CZI"

    def __init__(self, path: Path, scene: int) -> None:
        self._file = file = czi.CziReader(str(path))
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
        self._white = 255.0
        if next(iter(file.pixel_types.values())) not in ("Bgr24", "Gray8"):
            zoom = min(1.0, DEPTH_SAMPLE_PX / max(self._area.w, self._area.h))
            self._white = full_scale(file.read(self._area, self._plane, self._scene, zoom))
        scaling = file.metadata["ImageDocument"]["Metadata"].get("Scaling") or {}
        distances = (scaling.get("Items") or {}).get("Distance") or []
        metres = {item["@Id"]: float(item["Value"]) for item in distances if isinstance(item, dict)}
        if metres.get("X", 0) > 0 and metres.get("Y", 0) > 0:
            self.scale = Scale(metres["X"] * 1e6, metres["Y"] * 1e6, "Zeiss metadata")

    def read(self, level: int, box: Box, grey: bool) -> Array:
        area = (self._area.x + box.left, self._area.y + box.top, box.width, box.height)
        with self._lock:
            bgr = self._file.read(area, self._plane, self._scene, background_pixel=czi.Color(1, 1, 1))
        return in_colour_mode(np.ascontiguousarray(to_8_bit(bgr[..., ::-1], self._white)), grey)

    def close(self) -> None:
        self._file.close()

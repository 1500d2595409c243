"""Shapes and textures as pixels."""

import cv2
import numpy as np
import shapely
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from acinus.images.grid import Array
from acinus.images.regions import Shape, polygons_in


def smooth_noise(rng: np.random.Generator, shape: tuple[int, int], grain_px: float) -> Array:
    """Noise with an SD near 1, in blobs about `grain_px` wide."""
    coarse = rng.standard_normal([int(side / grain_px) + 2 for side in shape], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


class Canvas:
    def __init__(self, size_um: tuple[float, float], mpp: float, rng: np.random.Generator) -> None:
        self.shape = round(size_um[1] / mpp), round(size_um[0] / mpp)
        self.mpp = mpp
        self.rng = rng

    def cover(self, shapes: Shape) -> Array:
        """The exact share of each pixel that the shapes cover."""
        renderer = RendererAgg(self.shape[1], self.shape[0], 72)  # type: ignore[no-untyped-call]
        pen = renderer.new_gc()
        pen.set_linewidth(0)
        pen.set_snap(False)
        to_pixels = Affine2D().scale(1 / self.mpp, -1 / self.mpp).translate(0, self.shape[0])
        for polygon in shapely.orient_polygons(polygons_in(np.asarray(shapes, object).ravel())):
            rings = (Path(shapely.get_coordinates(ring), closed=True) for ring in shapely.get_rings(polygon))
            renderer.draw_path(pen, Path.make_compound_path(*rings), to_pixels, (0, 0, 0))  # type: ignore[no-untyped-call]
        alpha = np.asarray(renderer.buffer_rgba())[..., 3]  # type: ignore[no-untyped-call]
        return alpha.astype(np.float32) / 255

    def noise(self, grain_um: float) -> Array:
        return smooth_noise(self.rng, self.shape, grain_um / self.mpp)

    def mottle(self, grain_um: float, amount: float) -> Array:
        """A factor that varies around 1."""
        return cv2.exp(self.noise(grain_um) * amount)

    def spots(self, grain_um: float, rarity: float) -> Array:
        """Rounded spots, between 0 and 1. They cover half at a rarity of 0, and a tenth at 1.1."""
        spots: Array = np.clip((self.noise(grain_um) - rarity) * 4 + 0.5, 0, 1)
        return spots

    def depth_um(self, cover: Array) -> Array:
        """How far inside a covered area each pixel lies."""
        inside = (cover > 0.5).view(np.uint8)
        return np.minimum(cv2.distanceTransform(inside, cv2.DIST_L2, 5), 1e4) * np.float32(self.mpp)


Amount = Array | float


class Section:
    """How much of each thing that takes up stain lies in each pixel."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas = canvas
        self.amounts = [np.zeros(canvas.shape, np.float32) for _ in range(4)]

    def lay(
        self, cover: Array, nuclei: Amount = 0, cytoplasm: Amount = 0, collagen: Amount = 0, blood: Amount = 0
    ) -> None:
        """Replace what lies under `cover`."""
        for held, amount in zip(self.amounts, (nuclei, cytoplasm, collagen, blood), strict=True):
            held += cover * (amount - held)

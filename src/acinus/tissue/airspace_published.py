"""Air or tissue as in the camera-field paper: by a grey threshold, or by a network trained on such masks."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from acinus.images.grid import Array, Box, crop, shrink
from acinus.models.file import Model
from acinus.tissue.survey import AIR_LEVEL, SEPTUM_LEVELS, Survey

# Both work at 0.5 µm a pixel, near the paper's own. At 1 µm its erosions would erase whole septa.
ZOOM = 2
KERNEL = np.ones((3, 3), np.uint8)
KERNEL_PASSES = 4


def to_working_grid(fine_air: Array) -> Array:
    """A pixel that is half tissue is tissue, so that thin septa stay whole."""
    air: Array = shrink(fine_air * np.uint8(200), ZOOM) > 100
    return air.view(np.uint8)


@dataclass(frozen=True)
class GreyThreshold:
    survey: Survey
    level: float

    @classmethod
    def by_otsu(cls, survey: Survey, samples: Sequence[Box]) -> "GreyThreshold":
        fine = survey.grid.finer(ZOOM)
        greys = [survey.image.read(fine, box.finer(ZOOM), grey=True).ravel() for box in samples]
        return cls(survey, cv2.threshold(np.concatenate(greys), 0, 1, cv2.THRESH_OTSU)[0])

    def fine_air(self, box: Box) -> Array:
        context = box.grown(KERNEL_PASSES)
        grey = self.survey.image.read(self.survey.grid.finer(ZOOM), context, grey=True)
        air = cv2.erode((grey > self.level).view(np.uint8), KERNEL)
        return cv2.erode(cv2.dilate(air, KERNEL, iterations=2), KERNEL)[box.inside(context)]

    def air(self, box: Box) -> Array:
        return to_working_grid(self.fine_air(box.finer(ZOOM)))


def as_input(density: Array) -> Array:
    scaled: Array = (density.astype(np.float32) - AIR_LEVEL) / SEPTUM_LEVELS
    return scaled[..., None, :, :]


def stitched_air(model: Model, density: Array, held: Box, box: Box) -> Array:
    """Patches overlap by half, on a lattice that is fixed to the image. `density` holds `held`."""
    size = model.card["patch_px"]
    lattice = box.coarser(size // 2).grown(1).finer(size // 2)
    ramp = np.minimum(np.arange(size), np.arange(size)[::-1]).astype(np.float32) + 1
    weight = np.outer(ramp, ramp)  # A patch knows least at its own edge.
    votes = np.zeros((lattice.height, lattice.width), np.float32)
    for top in range(lattice.top, lattice.bottom - size + 1, size // 2):
        for left in range(lattice.left, lattice.right - size + 1, size // 2):
            pixels = crop(
                density, Box(left - held.left, top - held.top, left - held.left + size, top - held.top + size)
            )
            air = cv2.resize(model.predict(as_input(pixels)[None])[0, 1], (size, size))
            votes[Box(left, top, left + size, top + size).inside(lattice)] += (air - 0.5) * weight
    mask: Array = votes[box.inside(lattice)] > 0
    return mask.view(np.uint8)


@dataclass(frozen=True)
class LearnedAir:
    survey: Survey
    model: Model

    def air(self, box: Box) -> Array:
        fine = box.finer(ZOOM)
        held = fine.grown(self.model.card["patch_px"]).clipped(self.survey.grid.box.finer(ZOOM))
        return to_working_grid(stitched_air(self.model, self.survey.density(held, ZOOM), held, fine))

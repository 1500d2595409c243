"""Images with compartment labels, in the form that the network trains on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from acinus.images.grid import Array, Box, Grid, bounding_box
from acinus.images.regions import Region, paint
from acinus.tissue.classes import FROM_REGION, LEARNED, MAP_FACTOR, Compartment
from acinus.tissue.coarse import TO_MAP
from acinus.tissue.survey import Survey

UNLABELLED = 255
# A label is a set of classes, one bit each. That lets it say "not parenchyma" without saying which.
BIT_OF_LABEL = np.zeros(256, np.uint8)
BIT_OF_LABEL[: len(LEARNED)] = [1 << compartment for compartment in LEARNED]
BIT_OF_LABEL[Compartment.CONSOLIDATION] = 1 << Compartment.PARENCHYMA
CONTEXT_PX = 96
PLACES_KEPT = 2000


@dataclass(frozen=True)
class Example:
    rgb: Array  # The standardised overview.
    allowed: Array  # On the compartment map: the classes that each pixel may be. 0 where unlabelled.

    @cached_property
    def places(self) -> list[Array]:
        """For each class, some map positions (x, y) that may be it."""
        rng = np.random.default_rng(0)
        may_be_glass = self.allowed & 1 > 0
        near_lung = cv2.dilate(((self.allowed > 0) & ~may_be_glass).view(np.uint8), np.ones((81, 81), np.uint8)) > 0
        places = []
        for compartment in LEARNED:
            here = self.allowed & (1 << compartment) > 0
            here &= (near_lung | ~near_lung.any()) if compartment == Compartment.GLASS else ~may_be_glass
            flat = np.flatnonzero(here)
            flat = rng.choice(flat, min(len(flat), PLACES_KEPT), replace=False)
            places.append(np.c_[flat % here.shape[1], flat // here.shape[1]])
        return places

    def part(self, box: Box) -> "Example":
        return replace(self, rgb=self.rgb[box.finer(TO_MAP).slices].copy(), allowed=self.allowed[box.slices].copy())


def make_example(survey: Survey, allowed: Array) -> Example:
    """Only what is near a label is kept, so a few outlines on a slide cost little memory."""
    box = bounding_box(allowed).grown(CONTEXT_PX).clipped(survey.grid.coarser(MAP_FACTOR).box)
    fine = box.finer(TO_MAP)
    return Example(survey.standardised(survey.overview.read(fine), fine), allowed[box.slices].copy())


def labels_from_regions(regions: Sequence[Region], grid: Grid) -> Array:
    labels = np.full(grid.shape, UNLABELLED, np.uint8)
    for region in regions:
        paint(labels, grid, region.shape, UNLABELLED if region.name == "Ignore" else FROM_REGION[region.name])
    return labels

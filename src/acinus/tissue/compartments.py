"""The map of what is parenchyma and what is not, from whichever method was chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from acinus.images.grid import Array, Box, Grid, enlarge, shrink, spread_over
from acinus.images.regions import Region, paint
from acinus.models.file import SHIPPED, Model, load_model
from acinus.tissue.classes import FROM_REGION, MAP_FACTOR, Compartment
from acinus.tissue.classic import classic_compartments
from acinus.tissue.coarse import Stain, find_stain, solid_patches, under_ink
from acinus.tissue.network import predict_compartments
from acinus.tissue.outline import lung_outline
from acinus.tissue.strips import each_strip
from acinus.tissue.survey import Survey
from acinus.tissue.tidy import tidy
from acinus.tissue.tracing import trace

SHIPPED_MODELS = {"auto": SHIPPED / "compartments.model", "classic": SHIPPED / "classic.model"}


@dataclass(frozen=True)
class CompartmentMap:
    grid: Grid
    labels: Array
    stain: Stain
    unsure_share: float = 0.0  # Of the lung.
    drawn: Sequence[Region] = ()

    def mask(self, compartment: Compartment, box: Box) -> Array:
        """1 in a compartment, on the working grid."""
        mask: Array = enlarge(self.labels, MAP_FACTOR, box) == compartment.value
        return mask.view(np.uint8)

    def among(self, *compartments: Compartment) -> Array:
        """True in any of them, on the map."""
        return cv2.LUT(self.labels, np.isin(np.arange(256), compartments).view(np.uint8)).view(bool)

    def has_parenchyma(self, box: Box) -> bool:
        return bool(
            (self.labels[box.coarser(MAP_FACTOR).clipped(self.grid.box).slices] == Compartment.PARENCHYMA.value).any()
        )

    @cached_property
    def areas_mm2(self) -> dict[Compartment, float]:
        def count(own: slice, labels: Array) -> Array:
            return np.array([np.count_nonzero(labels == c.value) for c in Compartment])

        counts = np.sum(list(each_strip(count, self.labels, reach=0, threads=1)), axis=0)
        return {c: int(counts[c]) * self.grid.pixel_mm2 for c in Compartment}

    @property
    def lung_mm2(self) -> float:
        return sum(area for c, area in self.areas_mm2.items() if c not in (Compartment.GLASS, Compartment.IGNORE))

    def with_drawn(self, drawn: Sequence[Region]) -> "CompartmentMap":
        labels = self.labels.copy() if drawn else self.labels
        for region in drawn:
            paint(labels, self.grid, region.shape, FROM_REGION[region.name])
        return replace(self, labels=labels, drawn=drawn)

    def regions(self, threads: int) -> list[Region]:
        present = (c for c, area in self.areas_mm2.items() if area and c != Compartment.GLASS)
        return [region for c in present for region in trace(self.labels == c.value, self.grid, c.region_name, threads)]

    @property
    def is_lung(self) -> Array:
        return ~self.among(Compartment.GLASS, Compartment.IGNORE)

    def sample_boxes(self, count: int, size_px: int) -> list[Box]:
        return spread_squares(self.labels == Compartment.PARENCHYMA.value, count, size_px)


def spread_squares(mask: Array, count: int, size_px: int) -> list[Box]:
    """Squares of the working grid, spread evenly over those that hold most of a mask on the compartment map."""
    side = size_px // MAP_FACTOR
    rows = (mask[top : top + side].view(np.uint8) * np.uint8(255) for top in range(0, len(mask), side))
    share = np.vstack([shrink(row, side) for row in rows])
    return spread_over(share >= 0.9 * share.max(), count, size_px)


def model_path(method: str) -> Path | None:
    return None if method == "none" else SHIPPED_MODELS.get(method, Path(method))


def compartment_model(method: str) -> Model | None:
    path = model_path(method)
    return load_model(path, "compartments") if path else None


def map_compartments(
    survey: Survey,
    model: Model | None,
    threads: int = 1,
    mark_solid: bool = True,
) -> CompartmentMap:
    """Without a model, everything is parenchyma."""
    grid, stain = survey.grid.coarser(MAP_FACTOR), find_stain(survey, threads)
    unsure_share = 0.0
    if model is None:
        labels = np.full(grid.shape, Compartment.PARENCHYMA, np.uint8)
    elif model.card["method"] == "classic":
        labels = classic_compartments(survey, lung_outline(stain, grid.mpp, threads), model, threads)
    else:
        labels, is_unsure = predict_compartments(survey, model, threads)
        tidy(labels, stain, grid.mpp, threads)
        unsure_share = cv2.mean(is_unsure.view(np.uint8), labels)[0]
    if mark_solid:
        labels[solid_patches(stain, labels == Compartment.PARENCHYMA.value, grid.mpp, threads)] = (
            Compartment.CONSOLIDATION
        )
    if (ink := under_ink(survey, stain)).any():
        labels[(ink > 0) & (labels > 0)] = Compartment.IGNORE
    return CompartmentMap(grid, labels, stain, unsure_share)

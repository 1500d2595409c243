"""Compartments from a network that looks at the standardised overview."""

from dataclasses import replace

import cv2
import numpy as np

from acinus.images.grid import Array, Box
from acinus.models.file import Model
from acinus.parallel import for_each
from acinus.tissue.classes import MAP_FACTOR, Compartment
from acinus.tissue.coarse import TO_MAP
from acinus.tissue.survey import Survey

# In overview pixels. They are fixed, so that the map doesn't depend on how the image is measured.
TILE_PX = 1536
CONTEXT_PX = 192
BLANK_LEVEL = 225
UNSURE_BELOW = 0.6
# In a camera field one doubtful vessel moves Lm by percents, so the network sees it turned four ways.
FIELD_PX = 400_000
LARGE_MAP_PX = 10_000_000


def as_input(standardised: Array, inside: Array) -> Array:
    """Four channels: how dark red, green and blue are, and 1 within the image. All are 0 beyond it."""
    planes = np.empty((4, *inside.shape), np.float32)
    for plane, darkness in zip(planes, cv2.split(cv2.bitwise_not(standardised, mask=inside)), strict=False):
        np.multiply(darkness, np.float32(1 / 128), out=plane)
    planes[3] = inside
    return planes


def predict_compartments(survey: Survey, model: Model, threads: int) -> tuple[Array, Array]:
    """The compartment map, and where the network is unsure of it."""
    grid = survey.grid.coarser(MAP_FACTOR)
    labels, is_unsure = np.zeros(grid.shape, np.uint8), np.zeros(grid.shape, bool)
    turns = 4 if np.prod(survey.overview.grid.shape) <= FIELD_PX else 1
    if grid.width * grid.height > LARGE_MAP_PX:
        model = replace(model)  # The runtime keeps its largest buffers until the model is dropped, as this copy is.

    def predict(tile: Box) -> None:
        context = tile.grown(CONTEXT_PX).clipped(survey.overview.grid.box)
        rgb = survey.standardised(survey.overview.read(context), context)
        if cv2.minMaxLoc(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))[0] > BLANK_LEVEL:
            return
        wanted = tile.coarser(TO_MAP)
        scores = [plane[wanted.inside(context.coarser(TO_MAP))] for plane in class_scores(model, rgb, turns)]
        best = np.maximum.reduce(scores)
        is_unsure[wanted.slices] = best < round(255 * UNSURE_BELOW)
        for compartment in (
            Compartment.AIRWAY,
            Compartment.VESSEL,
            Compartment.OTHER,
            Compartment.PARENCHYMA,
        ):
            np.copyto(labels[wanted.slices], np.uint8(compartment), where=scores[compartment] == best)

    for_each(predict, survey.overview.grid.box.tiles(TILE_PX), threads)
    return labels, is_unsure


def class_scores(model: Model, standardised: Array, turns: int) -> list[Array]:
    """For each class, its probability from 0 to 255 on the compartment map, averaged over quarter turns."""
    probabilities = _probabilities(model, standardised)
    for turn in range(1, turns):
        turned = _probabilities(model, np.ascontiguousarray(np.rot90(standardised, turn)))
        probabilities += np.rot90(turned, -turn, axes=(1, 2))
    return [cv2.convertScaleAbs(plane, alpha=255 / turns) for plane in probabilities]


def _probabilities(model: Model, standardised: Array) -> Array:
    below, beside = (-side % model.card["size_multiple"] for side in standardised.shape[:2])
    inside = np.pad(np.ones(standardised.shape[:2], np.uint8), ((0, below), (0, beside)))
    padded = cv2.copyMakeBorder(standardised, 0, below, 0, beside, cv2.BORDER_CONSTANT)
    size = inside.shape[1] // TO_MAP, inside.shape[0] // TO_MAP
    height, width = (-(-side // TO_MAP) for side in standardised.shape[:2])
    return np.stack(
        [cv2.resize(plane, size)[:height, :width] for plane in model.predict(as_input(padded, inside)[None])[0]]
    )

"""Both phases by classifiers of tiles, as in the granuloma paper."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from acinus.analyses.lung import Lung
from acinus.images.grid import Array, Box, enlarge, shrink, whole
from acinus.measure.derived import FEATURE_NAMES, derived_features
from acinus.measure.features import TILE_PX, embed
from acinus.models.classical import class_scores, phase_arrays
from acinus.models.file import Model
from acinus.parallel import for_each
from acinus.tissue.classes import MAP_FACTOR
from acinus.tissue.coarse import TO_MAP
from acinus.tissue.white import CELL_PX

BLOCK_TILES = 16  # Tiles are read and described this many squared at a time.
LESION_ODDS = 0.7  # Phase 1 leans to sensitivity: a lesion's score need only be this share of the other's.


@dataclass(frozen=True)
class Phase:
    name: str
    classes: tuple[str, ...]
    tile: int  # On the compartment map.
    zoom: int  # Pixels that it sees for each of the map's.

    def pixels(self, lung: Lung, box: Box) -> Array:
        if self.zoom == MAP_FACTOR:
            return lung.survey.read_evenly_lit(box.finer(MAP_FACTOR))
        fine = box.finer(TO_MAP)
        return shrink(lung.survey.evenly_lit(lung.survey.overview.read(fine), fine, CELL_PX), TO_MAP)

    def features(self, tiles: Array, network: Model, wanted: Sequence[int]) -> Array:
        """The embedding, where the model has one, is for fine detail only."""
        derived = derived_features(tiles, network.card["distance"], wanted)
        if not network.onnx or self.zoom != MAP_FACTOR:
            return derived
        enlarged = np.stack([cv2.resize(tile, (TILE_PX, TILE_PX), interpolation=cv2.INTER_CUBIC) for tile in tiles])
        return np.hstack([derived, embed(enlarged, network)])

    def blocks(self, lung: Lung, chosen: Array) -> Iterator[tuple[Array, Array]]:
        """For a map of chosen tiles, a block at a time: their rows and columns, and their pixels."""
        side = self.tile * self.zoom
        for block in whole(chosen).tiles(BLOCK_TILES):
            places = np.argwhere(chosen[block.slices])
            if len(places):
                pixels = self.pixels(lung, block.finer(self.tile)).reshape(block.height, side, block.width, side, 3)
                yield places + np.array([block.top, block.left]), pixels[places[:, 0], :, places[:, 1]]

    def share_in_tiles(self, mask: Array) -> Array:
        return shrink(mask.view(np.uint8) * np.uint8(255), self.tile) / 255


COARSE = Phase("granuloma", ("other", "granuloma"), tile=32, zoom=1)
FINE = Phase("necrosis", ("other", "necrosis", "debris"), tile=16, zoom=MAP_FACTOR)
ALL_FEATURES = range(len(FEATURE_NAMES))


def _score_maps(phase: Phase, lung: Lung, within: Array, model: Model, threads: int) -> list[Array]:
    """Scores are interpolated between tiles, so outlines follow the lesion and not their squares."""
    arrays, chosen = phase_arrays(model.arrays, phase.name), phase.share_in_tiles(within) > 0.3
    scores = np.zeros((*chosen.shape, len(phase.classes)), np.float32)

    def judge(block: tuple[Array, Array]) -> None:
        places, tiles = block
        scores[tuple(places.T)] = class_scores(
            arrays, phase.features(tiles, model, arrays["chosen"].tolist()), len(phase.classes)
        )

    for_each(judge, phase.blocks(lung, chosen), threads)
    return [
        enlarge(cv2.convertScaleAbs(plane, alpha=255), phase.tile, whole(within), smooth=True)
        for plane in cv2.split(scores)
    ]


def trained_lesions(lung: Lung, tissue: Array, model: Model, threads: int) -> Array:
    other, granuloma = _score_maps(COARSE, lung, tissue, model, threads)
    return np.asarray(tissue & (granuloma > cv2.convertScaleAbs(other, alpha=LESION_ODDS)))


def trained_necrosis(lung: Lung, lesions: Array, model: Model, threads: int) -> tuple[Array, Array]:
    other, necrosis, debris = _score_maps(FINE, lung, lesions, model, threads)
    return lesions & (necrosis > np.maximum(other, debris)), lesions & (debris > other) & (debris >= necrosis)


def stained_lung(lung: Lung) -> Array:
    """Where a lesion can be."""
    compartments = lung.compartments
    return np.asarray((cv2.blur(compartments.stain.share, (7, 7)) > 100) & compartments.is_lung)

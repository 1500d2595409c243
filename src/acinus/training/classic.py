"""Fitting the whole-slide paper's two colour thresholds and its tree for bronchi."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np

from acinus.errors import AcinusError
from acinus.images.grid import Array, Box, enlarge
from acinus.models.file import Model
from acinus.models.tree import tree_arrays
from acinus.tissue.classes import LEARNED, MAP_FACTOR, Compartment
from acinus.tissue.classic import brightness_and_redness, colour_slices, lumens, normalised_tiles
from acinus.tissue.coarse import find_stain
from acinus.tissue.outline import lung_outline
from acinus.tissue.survey import WORKING_UM, Survey

Labelled = Callable[[], Iterable[tuple[Survey, Array]]]  # Read twice, one image at a time.
SMOTE_NEIGHBOURS = 5
TREE_DEPTH = 5
SAMPLE_STRIDE = 5


def _tiles(labelled: Labelled) -> Iterable[tuple[Survey, Box, Box, Array, Array]]:
    for survey, labels in labelled():
        lung = lung_outline(find_stain(survey, 1), survey.grid.mpp * MAP_FACTOR)
        for tile, box, matrix in normalised_tiles(survey, lung):
            here = enlarge(labels, MAP_FACTOR, box)
            if (here < len(LEARNED)).any():
                yield survey, tile, box, matrix, here


def _otsu(values: Array) -> float:
    return cv2.threshold(np.ascontiguousarray(values), 0, 1, cv2.THRESH_OTSU)[0] + 1


def fit_classic(labelled: Labelled, seed: int) -> Model:
    from imblearn.over_sampling import SMOTE
    from sklearn.tree import DecisionTreeClassifier

    samples = [np.empty((2, 0), np.uint8)]
    for survey, _, box, matrix, labels in _tiles(labelled):
        in_lung = (labels > 0) & (labels < len(LEARNED))
        samples.append(np.stack(brightness_and_redness(survey, box, matrix))[:, in_lung][:, ::SAMPLE_STRIDE])
    brightness, redness = np.hstack(samples)
    if not brightness.size:
        raise AcinusError("No label lies in lung. Check that the labels belong to these images.")
    white = _otsu(brightness)
    thresholds = np.array([white, _otsu(redness[brightness < white])])

    features, is_airway = [], []
    for survey, tile, box, matrix, labels in _tiles(labelled):
        for lumen in lumens(colour_slices(survey, box, matrix, thresholds).white):
            label = np.bincount(labels[lumen.box.slices][lumen.mask > 0]).argmax()
            x, y = (
                box.left + lumen.box.left + lumen.box.width // 2,
                box.top + lumen.box.top + lumen.box.height // 2,
            )
            if tile.left <= x < tile.right and tile.top <= y < tile.bottom and 0 < label < len(LEARNED):
                features.append(lumen.features)
                is_airway.append(label == Compartment.AIRWAY)
    airways = int(np.sum(is_airway))
    fewest = min(airways, len(is_airway) - airways)
    if fewest < 2:
        raise AcinusError(
            f"The labels hold {airways} airway lumens and {len(is_airway) - airways} other spaces. "
            "The tree needs at least 2 of each, and far more to be reliable."
        )
    balanced = SMOTE(k_neighbors=min(SMOTE_NEIGHBOURS, fewest - 1), random_state=seed).fit_resample(
        np.array(features), np.array(is_airway)
    )
    tree = DecisionTreeClassifier(max_depth=TREE_DEPTH, random_state=seed).fit(*balanced)
    card = {
        "kind": "compartments",
        "method": "classic",
        "mpp": WORKING_UM,
        "classes": [compartment.region_name for compartment in LEARNED[:-1]],
        "lumens": {"airway": airways, "other": len(is_airway) - airways},
    }
    return Model(card, arrays={"thresholds": thresholds, **tree_arrays(tree)})

"""`acinus train necrosis`."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from acinus.analyses.base import Job
from acinus.analyses.lung import Lung
from acinus.analyses.necrosis import DRAWN, Necrosis, NecrosisSettings
from acinus.analyses.necrosis.trained import ALL_FEATURES, COARSE, FINE, Phase, stained_lung
from acinus.errors import AcinusError
from acinus.extras import require
from acinus.images.grid import Array
from acinus.images.regions import paint
from acinus.measure.derived import FEATURE_NAMES
from acinus.measure.features import TILE_PX
from acinus.models.classical import classifier_arrays
from acinus.models.file import Model
from acinus.settings import setting
from acinus.study.plan import Entry, PathLike, plan_inputs
from acinus.study.runner import core_count
from acinus.training.common import Progress, Trainer, TrainingOptions, opened, part_of, with_card
from acinus.training.linear_head import stratified_folds

FOLDS = 10
PURE_TILE = 0.8
TILES_A_CLASS = 2000  # Shared between the images.
FEWEST_TILES = 8
FEATURES_KEPT = 24
BLOCK_PX = 128  # On the compartment map: about 0.5 mm.
IGNORED = 255


class NecrosisOptions(TrainingOptions):
    compartments: str = setting("auto", "as for acinus necrosis", "auto|classic|none|MODEL")
    distance: int = setting(
        2,
        "between the pixels of a co-occurrence pair, in pixels of 4 µm (phase 1) and 1 µm (phase 2)",
        "N",
        ge=1,
        le=16,
    )
    backbone: str | None = setting(None, "add a timm model's embedding to phase 2, as in the classifier", "NAME")


@dataclass
class Tiles:
    features: list[Array] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    animals: list[str] = field(default_factory=list)
    blocks: list[str] = field(default_factory=list)


def train(inputs: PathLike | Sequence[PathLike], options: NecrosisOptions, progress: Progress) -> Model:
    if not options.annotations:
        raise AcinusError("Give outlines of Granuloma, Necrosis and Debris with --annotations.")
    entries = [entry for entry in plan_inputs(inputs, options) if entry.annotations]
    network = Model({"distance": options.distance}, _embedding(options.backbone))
    analysis, rng = Necrosis(NecrosisSettings(compartments=options.compartments)), np.random.default_rng(options.seed)
    tiles = {phase: Tiles() for phase in (COARSE, FINE)}
    for done, entry in enumerate(entries, 1):
        with opened(entry) as image:
            lung = analysis.find_lung(Job(image, threads=core_count(None)))
            for phase, masks in _class_masks(lung, entry).items():
                _add_tiles(tiles[phase], phase, masks, lung, entry, network, -(-TILES_A_CLASS // len(entries)), rng)
        part_of(progress, 0, 2)(done / len(entries))
    arrays, scores, chosen = dict[str, Array](), [], {}
    by_animal = len({entry.sample.animal for entry in entries}) > 1
    for phase, own in tiles.items():
        errors, name, pipeline = _best_classifier(phase, own, by_animal, options.seed)
        fitted = classifier_arrays(pipeline)
        arrays |= {f"{phase.name}/{key}": array for key, array in fitted.items()}
        scores.append({"phase": phase.name, "tiles": len(own.labels), **errors, "chosen": name})
        chosen[phase.name] = [FEATURE_NAMES[i] if i < len(FEATURE_NAMES) else "embedding" for i in fitted["chosen"]]
    card = network.card | {
        "kind": "necrosis",
        "method": "paper",
        "description": (
            f"a {scores[0]['chosen']} on tiles of 128 µm and a {scores[1]['chosen']} on tiles of 64 µm, trained on "
            "outlines"
        ),
        "mpp": 1.0,
        "classes": list(FINE.classes),
        "features": chosen,
    }
    split = "animal" if by_animal else "blocks of 0.5 mm, which flatters: name 2 or more animals with --samples"
    note = (
        f"Misclassification rates of tiles, with classes weighted alike, in up to {FOLDS} folds by {split}. The "
        "lowest was kept, so its rate is a little hopeful."
    )
    return with_card(Model(card, network.onnx, arrays), entries, options, held_out=scores, note=note)


def _embedding(backbone: str | None) -> bytes:
    if not backbone:
        return b""
    require("train", "torch", "timm", "onnx", "onnxscript")
    from acinus.training.backbone import frozen_embedding

    return frozen_embedding(backbone, TILE_PX)[0]


def _class_masks(lung: Lung, entry: Entry) -> dict[Phase, list[Array]]:
    """Lung that was not outlined counts as free of lesions."""
    grid = lung.compartments.grid
    drawn = np.zeros(grid.shape, np.uint8)
    for region in entry.drawn():
        paint(drawn, grid, region.shape, IGNORED if region.name == "Ignore" else DRAWN.get(region.name, 1))
    # Aerated lung belongs in training, as the commonest thing that is no granuloma.
    stained, is_lung = (
        stained_lung(lung),
        lung.compartments.is_lung & (cv2.blur(lung.compartments.stain.share, (31, 31)) > 40),
    )
    lesion, necrosis, debris = (stained & (drawn == DRAWN[name]) for name in ("Lesion", "Necrosis", "Debris"))
    # Solid tissue outside granulomas holds the look-alikes of necrosis.
    return {
        COARSE: [is_lung & (drawn <= 1), lesion | necrosis | debris],
        FINE: [lesion | (stained & (drawn <= 1)), necrosis, debris],
    }


def _add_tiles(
    tiles: Tiles,
    phase: Phase,
    masks: Sequence[Array],
    lung: Lung,
    entry: Entry,
    network: Model,
    most: int,
    rng: np.random.Generator,
) -> None:
    pure = [phase.share_in_tiles(mask) >= PURE_TILE for mask in masks]
    labels = np.full(pure[0].shape, -1)
    for label, where in enumerate(pure):
        np.put(labels, rng.permutation(np.flatnonzero(where))[:most], label)
    for places, pixels in phase.blocks(lung, labels >= 0):
        tiles.features.append(phase.features(pixels, network, ALL_FEATURES))
        tiles.labels += labels[tuple(places.T)].tolist()
        tiles.animals += [entry.sample.animal] * len(places)
        tiles.blocks += [f"{entry.file.name} {block}" for block in (places * phase.tile // BLOCK_PX).tolist()]


def candidates(seed: int) -> dict[str, Any]:
    """Features are scaled and selected inside each fold."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.feature_selection import SelectKBest
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC, LinearSVC
    from sklearn.tree import DecisionTreeClassifier

    balanced = {"class_weight": "balanced", "random_state": seed}
    classifiers = {
        "linear SVM": OneVsRestClassifier(LinearSVC(dual=False, **balanced)),
        "Gaussian SVM": OneVsRestClassifier(SVC(C=3, gamma=1 / FEATURES_KEPT, **balanced)),
        "decision tree": DecisionTreeClassifier(max_depth=8, min_samples_leaf=3, **balanced),
        "random forest": RandomForestClassifier(50, max_depth=12, min_samples_leaf=2, **balanced),
    }
    return {
        name: make_pipeline(StandardScaler(), SelectKBest(k=FEATURES_KEPT), one) for name, one in classifiers.items()
    }


def _best_classifier(phase: Phase, tiles: Tiles, by_animal: bool, seed: int) -> tuple[dict[str, float], str, Any]:
    from sklearn.metrics import balanced_accuracy_score

    labels, units = np.array(tiles.labels, int), np.array(tiles.animals if by_animal else tiles.blocks)
    for label, name in enumerate(phase.classes[:2]):
        if (labels == label).sum() < FEWEST_TILES or len(set(units[labels == label])) < 2:
            raise AcinusError(
                f"Too little is outlined as {name if label else f'free of {phase.name}'}: it must fill {FEWEST_TILES} "
                f"squares of {phase.tile * 4} µm, in at least 2 {'animals' if by_animal else 'places'}."
            )
    features, folds = np.vstack(tiles.features), stratified_folds(units, labels, FOLDS)
    pipelines, errors = candidates(seed), {}
    with warnings.catch_warnings(action="ignore"):  # Some features are constant.
        for name, pipeline in pipelines.items():
            found = np.zeros_like(labels)
            for out in (folds == fold for fold in np.unique(folds)):
                if np.ptp(labels[~out]):
                    found[out] = pipeline.fit(features[~out], labels[~out]).predict(features[out])
            errors[name] = round(1 - float(balanced_accuracy_score(labels, found)), 4)
        best = min(errors, key=errors.__getitem__)
        return errors, best, pipelines[best].fit(features, labels)


TRAINER = Trainer(NecrosisOptions, train)

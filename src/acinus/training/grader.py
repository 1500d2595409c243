"""`acinus train grader`."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from acinus.agreement.statistics import cohen_kappa
from acinus.analyses.base import Job
from acinus.analyses.fibrosis import GRADE_STARTS, Fibrosis, FibrosisSettings, area_sums, fibrotic_fraction, grade_of
from acinus.analyses.fibrosis.patches import MOSAIC, grader_inputs, input_weights, mosaic, patch_pixels, ranked_patches
from acinus.errors import AcinusError
from acinus.extras import require
from acinus.images.grid import Array
from acinus.measure.features import turned
from acinus.measure.overlap import confusion
from acinus.models.file import Model
from acinus.models.linear import softmax
from acinus.settings import setting
from acinus.study.calibration import check_scale
from acinus.study.plan import Entry, PathLike, plan_inputs
from acinus.study.runner import core_count
from acinus.study.sheets import NUMBER
from acinus.training.common import Progress, Trainer, TrainingOptions, opened, part_of, with_card
from acinus.training.linear_head import stratified_folds

FOLDS = 5
TOP = 50
PICTURES_AN_IMAGE = 8
MOST_GRADES = 20
MODES = {
    "top": "mosaics of each slide's 25 most fibrotic patches",
    "all": "mosaics of all of each slide's patches",
    "fields": "each field of the parenchyma, averaged",
}


class GraderOptions(TrainingOptions):
    mode: Literal["top", "all", "fields"] = setting(
        "top", "grade a slide by its worst patches or by all; or score each field and average, as for Ashcroft"
    )
    compartments: str = setting("auto", "as for acinus fibrosis", "auto|classic|none|MODEL")
    backbone: str = setting(
        "timm/efficientnet_b2.ra_in1k", "a timm model: its name on the Hugging Face hub, or a folder", "NAME"
    )
    fine_tune: bool = setting(False, "train the backbone too, which wants a GPU")
    epochs: int = setting(60, "with --fine-tune: passes over the images", "N", ge=1)
    checkpoints: str | None = setting(
        None, "with --fine-tune: where a stopped run finds its progress (default: beside the model)", "DIR"
    )


@dataclass(frozen=True)
class Graded:
    """An image as the grader sees it."""

    stain: str
    fraction: float
    patches: list[Array]
    inputs: list[Array]
    weights: Array


def train(inputs: PathLike | Sequence[PathLike], options: GraderOptions, progress: Progress) -> Model:
    require("train", "torch", "timm", "onnx", "onnxscript")
    from acinus.training import grader_network as net

    entries = plan_inputs(inputs, options)
    grades, labels = _grades(entries)
    folds = stratified_folds(np.array([entry.sample.animal for entry in entries]), labels, FOLDS)
    analysis, images = Fibrosis(FibrosisSettings(compartments=options.compartments)), []
    for entry in entries:
        images.append(_read(entry, analysis, options.mode))
        part_of(progress, 0, 3)(len(images) / len(entries))
    if len({image.stain for image in images}) > 1:
        raise AcinusError("The images are partly Sirius red and partly trichrome. Train a model for each stain.")

    def draw(index: int, rng: np.random.Generator) -> Array:
        patches = images[index].patches
        chosen = rng.permutation(len(patches))[: 1 if options.mode == "fields" else MOSAIC]
        pixels = [turned(patches[place][None], int(rng.integers(8)))[0] for place in chosen]
        return pixels[0] if options.mode == "fields" else mosaic(pixels)

    frozen, rng = net.frozen_grader(options.backbone, len(images[0].inputs[0])), np.random.default_rng(options.seed)
    drawn, seen = [], []
    for index, image in enumerate(images):
        drawn.append(net.outputs(frozen, [draw(index, rng) for _ in range(PICTURES_AN_IMAGE)]))
        seen.append(net.outputs(frozen, image.inputs))
        part_of(progress, 1, 3)(len(seen) / len(images))
    probabilities, checkpoints = np.zeros((len(images), len(grades))), _checkpoints(options, images, labels, folds)
    for fold, checkpoint in enumerate(checkpoints):  # The last has no images of its own, so it trains on all.
        known = np.flatnonzero(folds != fold)
        grader = net.Grader(
            frozen.backbone, net.fit_head(np.stack(drawn)[known], labels[known], len(grades), options.seed)
        )
        if options.fine_tune:
            report = part_of(part_of(progress, 2, 3), fold, len(checkpoints))
            grader = net.fine_tuned(
                grader, draw, known, labels[known], options.epochs, checkpoint, options.seed, report
            )
        for index in np.flatnonzero(folds == fold).tolist():
            logits = (
                net.outputs(grader, images[index].inputs)
                if options.fine_tune
                else net.outputs(grader.head, seen[index])
            )
            probabilities[index] = np.average(softmax(logits), axis=0, weights=images[index].weights)
    name = Path(options.backbone).name
    card = {
        "kind": "grader",
        "method": "fine-tuned" if options.fine_tune else "frozen",
        "description": (
            f"the network {name}, {'fine-tuned' if options.fine_tune else 'frozen'}, with two dense layers, on "
            f"{MODES[options.mode]}"
        ),
        "mode": options.mode,
        "stain": images[0].stain,
        "mpp": 2.0 if options.mode == "fields" else 4.0,
        "classes": grades.tolist(),
    }
    model, fractions = (
        Model(card, net.as_onnx(grader, images[0].inputs[0])),
        np.array([image.fraction for image in images]),
    )
    scores = [
        {
            "by": "the network",
            **_scores(grades, grades[labels], grades[probabilities.argmax(axis=1)], probabilities @ grades),
        },
        {
            "by": "fibrotic area",
            **_scores(grades, grades[labels], _area_rule(fractions, grades[labels], folds, options.mode), fractions),
        },
    ]
    for checkpoint in checkpoints:
        checkpoint.unlink(missing_ok=True)
    return with_card(model, entries, options, held_out=scores, note=_note(entries, grades, labels))


def _grades(entries: Sequence[Entry]) -> tuple[Array, Array]:
    """The grades of the scale, and each image's place on it."""
    if not (entries[0].sample.label and entries[0].sample.animal):
        raise AcinusError(
            "Give --samples with the columns image, animal and label. The label is the grade, as a number."
        )
    for entry in entries:
        if not NUMBER.fullmatch(entry.sample.label):
            raise AcinusError(
                f"{entry.file.name} has the label {entry.sample.label!r}. Grades must be numbers, to have an order."
            )
    grades, labels = np.unique([float(entry.sample.label.replace(",", ".")) for entry in entries], return_inverse=True)
    if not 2 <= len(grades) <= MOST_GRADES:
        raise AcinusError(
            f"The sheet has {len(grades)} different grades, and a scale needs from 2 to {MOST_GRADES}. Round any "
            "averages."
        )
    if len({entry.sample.animal for entry in entries}) < FOLDS:
        raise AcinusError(f"Validation by animal needs at least {FOLDS} animals.")
    return grades, labels


def _read(entry: Entry, analysis: Fibrosis, mode: str) -> Graded:
    with opened(entry) as image:
        check_scale(image, analysis)
        maps = analysis.maps(Job(image, entry.drawn(), core_count(None)))
        ranked = ranked_patches(maps)
        patches = [patch_pixels(maps, patch) for patch in (ranked[:TOP] if mode == "top" else ranked)]
    inputs = grader_inputs(patches, mode)
    return Graded(
        maps.stain, fibrotic_fraction(area_sums(maps)), patches, inputs, input_weights(ranked, mode, len(inputs))
    )


def _checkpoints(options: GraderOptions, images: Sequence[Graded], labels: Array, folds: Array) -> list[Path]:
    """One for each fold and one for the final model, named after all that could change them."""
    digest = hashlib.sha256(options.model_dump_json().encode() + labels.tobytes() + folds.tobytes())
    for image in images:
        digest.update(b"".join(patch.tobytes() for patch in image.patches))
    return [
        Path(options.checkpoints or "") / f"{digest.hexdigest()[:16]}-{fold}.checkpoint" for fold in range(FOLDS + 1)
    ]


def _area_rule(fractions: Array, truth: Array, folds: Array, mode: str) -> Array:
    """The paper's cut-offs on its own scale. On any other, cut-offs fitted to the other folds."""
    if mode != "fields" and set(truth) <= set(range(len(GRADE_STARTS) + 1)):
        return np.array([grade_of(fraction) for fraction in fractions])
    from sklearn.model_selection import PredefinedSplit, cross_val_predict
    from sklearn.tree import DecisionTreeClassifier

    grades, labels = np.unique(truth, return_inverse=True)
    tree = DecisionTreeClassifier(max_leaf_nodes=len(grades), random_state=0)
    return np.asarray(grades[cross_val_predict(tree, fractions[:, None], labels, cv=PredefinedSplit(folds))])


def _scores(grades: Array, truth: Array, found: Array, score: Array) -> dict[str, Any]:
    scale = np.union1d(grades, found)
    figures = {
        "accuracy": np.mean(found == truth),
        "kappa": cohen_kappa(found, truth),
        "kappa_quadratic": cohen_kappa(found, truth, "quadratic"),
        "correlation": np.corrcoef(score, truth)[0, 1] if np.ptp(score) else 0,
    }
    matrix = confusion(np.searchsorted(scale, truth), np.searchsorted(scale, found), len(scale))
    return {name: round(float(value), 3) for name, value in figures.items()} | {"confusion": matrix.tolist()}


def _note(entries: Sequence[Entry], grades: Array, labels: Array) -> str:
    animals = Counter(
        label for _, label in {(entry.sample.animal, label) for entry, label in zip(entries, labels, strict=True)}
    )
    rare = [f"grade {grade:g} has {animals[label]}" for label, grade in enumerate(grades) if animals[label] < FOLDS]
    note = (
        f"{FOLDS}-fold validation by animal. Rows of a confusion matrix are the given grades. The saved model was "
        "trained on all."
    )
    return note + (
        f"\nToo few animals for one in each fold: {', '.join(rare)}. Those grades are poorly learned and tested."
        if rare
        else ""
    )


TRAINER = Trainer(GraderOptions, train)

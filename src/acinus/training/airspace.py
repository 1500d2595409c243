"""`acinus train airspace`."""

import math
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from acinus.errors import AcinusError
from acinus.extras import require
from acinus.images.annotations.matching import match_files
from acinus.images.grid import Array, Box, whole
from acinus.images.labels import LABEL_IMAGES, labels_on_grid, read_label_image
from acinus.measure.overlap import confusion, dice, iou
from acinus.models.file import Model
from acinus.settings import setting
from acinus.study.plan import Entry, PathLike, plan_inputs
from acinus.study.samples import listed
from acinus.tissue.airspace import CleanUp, HalfMaximum
from acinus.tissue.airspace_published import ZOOM, GreyThreshold, stitched_air
from acinus.tissue.compartments import compartment_model, map_compartments
from acinus.tissue.survey import Survey
from acinus.training.common import (
    Progress,
    Trainer,
    TrainingOptions,
    part_of,
    shuffled,
    surveyed,
    with_card,
)

Piece = tuple[Array, Array]  # Density and air.
PORTFOLIO = ("small-unet", "unet", "icnet")
AUTOMATIC = ("auto", "threshold")
HELD_OUT_SHARE = 0.15
# Of a larger image, only this many squares of parenchyma are used.
WHOLE_IMAGE_PX, SQUARES, SQUARE_PX = 2_000_000, 6, 512


class AirspaceOptions(TrainingOptions):
    labels: str = setting(
        "auto",
        "Acinus's own masks, the paper's threshold recipe, or a folder of masks in which air is not 0",
        "auto|threshold|DIR",
    )
    arch: Literal["auto", "icnet", "unet", "small-unet"] = setting(
        "auto", "auto tries each, and keeps the best on the validation set"
    )
    minutes: float = setting(15.0, "the most time to spend on fitting", "N", gt=0)
    epochs: int = setting(60, "passes over the patches, if time allows", "N", ge=1, le=10_000)
    rate: float = setting(0.004, "the highest learning rate", "RATE", gt=0, lt=1)


def train(inputs: PathLike | Sequence[PathLike], options: AirspaceOptions, progress: Progress) -> Model:
    require("train", "torch", "onnx", "onnxscript")
    if options.annotations:
        raise AcinusError("Air cannot be learned from drawn regions. Give masks with --labels.")
    from acinus.training.airspace_network import fit_airspace

    entries = plan_inputs(inputs, options)
    masks = {}
    if options.labels not in AUTOMATIC:
        masks = match_files(Path(options.labels), [entry.file.name for entry in entries], LABEL_IMAGES)
        if unlabelled := [entry.file.name for entry in entries if entry.file.name not in masks]:
            raise AcinusError(f"{options.labels} has no mask for {listed(unlabelled)}.")
    sets, note = split(entries, options.seed)
    pieces = {
        name: [p for entry in own for p in _pieces(entry, options.labels, masks.get(entry.file.name))]
        for name, own in sets.items()
    }
    archs = PORTFOLIO if options.arch == "auto" else (options.arch,)
    seconds = 60 * options.minutes / len(archs)
    models = [
        fit_airspace(
            pieces["training"],
            arch,
            options.epochs,
            options.rate,
            seconds,
            options.seed,
            part_of(progress, index, len(archs)),
        )
        for index, arch in enumerate(archs)
    ]
    tried = {model.card["method"]: _scores(model, pieces["validation"])["iou_mean"] for model in models}
    best = max(models, key=lambda model: tried[model.card["method"]])
    scores = [{"set": name, "images": len(sets[name]), **_scores(best, pieces[name])} for name in sets]
    labels = f"the {options.labels} masks, not against a person's" if options.labels in AUTOMATIC else "the given masks"
    return with_card(
        best,
        entries,
        options,
        held_out=scores,
        validation_iou=tried,
        note=f"{note} Scores are against {labels}.",
    )


def split(entries: Sequence[Entry], seed: int) -> tuple[dict[str, list[Entry]], str]:
    """Training, validation and test sets, by animal as far as there are animals enough."""
    if len(entries) < 3:
        raise AcinusError("Training needs at least 3 images: to train, to validate and to test.")
    rest, sets, by_animal = list(entries), {}, []
    for name, still_needed in (("test", 2), ("validation", 1)):
        for key in (attrgetter("sample.animal"), attrgetter("file.name")):
            units = shuffled([key(entry) for entry in rest], seed)
            chosen = units[: math.ceil(HELD_OUT_SHARE * len(units))]
            if sum(key(entry) not in chosen for entry in rest) >= still_needed:
                break
        sets[name], rest = [e for e in rest if key(e) in chosen], [e for e in rest if key(e) not in chosen]
        by_animal.append({e.sample.animal for e in sets[name]}.isdisjoint(e.sample.animal for e in rest))
    if all(by_animal):
        note = "No animal is in two sets."
    elif by_animal[0]:
        note = "The test animals are in no other set. There were too few animals for validation to have its own."
    else:
        note = (
            "The sets were split by image, not by animal, so the scores may flatter. Name more animals with --samples."
        )
    return {"training": rest, "validation": sets["validation"], "test": sets["test"]}, note


def _pieces(entry: Entry, labels: str, mask_file: Path | None) -> list[Piece]:
    with surveyed(entry) as survey:
        boxes = [survey.grid.box]
        if survey.grid.width * survey.grid.height > WHOLE_IMAGE_PX:
            squares = map_compartments(survey, compartment_model("auto")).sample_boxes(SQUARES, SQUARE_PX)
            boxes = [box.clipped(survey.grid.box) for box in squares]
        return list(
            zip(
                (survey.density(box.finer(ZOOM), ZOOM) for box in boxes),
                _air(survey, boxes, labels, mask_file),
                strict=True,
            )
        )


def _air(survey: Survey, boxes: Sequence[Box], labels: str, mask_file: Path | None) -> list[Array]:
    if mask_file:
        size = survey.image.width, survey.image.height
        mask = (read_label_image(mask_file, size) > 0).astype(np.uint8)
        return [labels_on_grid(mask, size, survey.grid.finer(ZOOM), box.finer(ZOOM)) for box in boxes]
    if labels == "threshold":
        recipe = GreyThreshold.by_otsu(survey, boxes)
        return [recipe.fine_air(box.finer(ZOOM)) for box in boxes]
    finer = (
        cv2.resize(HalfMaximum(survey, CleanUp()).air(box) * np.uint8(255), None, fx=ZOOM, fy=ZOOM) for box in boxes
    )
    return [(air > 127).astype(np.uint8) for air in finer]


def _scores(model: Model, pieces: Sequence[Piece]) -> dict[str, Any]:
    matrix = np.sum(
        [confusion(air, stitched_air(model, density, whole(air), whole(air)), 2) for density, air in pieces],
        axis=0,
    )
    scores = {
        "iou_tissue": iou(matrix, 0),
        "iou_air": iou(matrix, 1),
        "iou_mean": (iou(matrix, 0) + iou(matrix, 1)) / 2,
    }
    scores |= {"f1_tissue": dice(matrix, [0]), "f1_air": dice(matrix, [1])}
    return {name: round(score, 4) for name, score in scores.items()} | {"confusion": matrix.tolist()}


TRAINER = Trainer(AirspaceOptions, train)

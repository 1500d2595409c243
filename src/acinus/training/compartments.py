"""`acinus train compartments`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from acinus.errors import AcinusError
from acinus.extras import require
from acinus.images.annotations.matching import match_files
from acinus.images.grid import Array
from acinus.images.labels import LABEL_IMAGES, labels_on_grid, read_label_image
from acinus.measure.overlap import confusion, dice
from acinus.models.file import Model
from acinus.settings import setting
from acinus.study.plan import Entry, PathLike, plan_inputs
from acinus.tissue.classes import LEARNED, MAP_FACTOR, Compartment
from acinus.tissue.compartments import compartment_model, map_compartments
from acinus.tissue.survey import Survey
from acinus.training.classic import fit_classic
from acinus.training.common import (
    Progress,
    Trainer,
    TrainingOptions,
    part_of,
    shuffled,
    surveyed,
    with_card,
)
from acinus.training.examples import BIT_OF_LABEL, UNLABELLED, labels_from_regions, make_example

HELD_OUT_SHARE = 0.25
FINE_TUNING, FROM_SCRATCH = (1000, 5e-4), (6000, 3e-3)  # Steps and learning rate.


class CompartmentOptions(TrainingOptions):
    labels: str | None = setting(
        None,
        "folder of label images: 0 glass, 1 parenchyma, 2 airway, 3 vessel, 4 other, 255 unlabelled",
        "DIR",
    )
    arch: Literal["small", "unet", "classic"] = setting(
        "small", "the shipped network's, the paper's U-Net, or the paper's decision tree"
    )
    start: str | None = setting(
        None, "the model to fine-tune (default: auto, the shipped one, if --arch is small)", "auto|none|MODEL"
    )
    steps: int | None = setting(None, "batches to train on (default: 1000 to fine-tune, 6000 from scratch)", "N", ge=1)


@dataclass(frozen=True)
class LabelledImages:
    entries: Sequence[Entry]
    label_files: dict[str, Path]

    def __call__(self) -> Iterator[tuple[Survey, Array]]:
        for entry in self.entries:
            with surveyed(entry) as survey:
                yield survey, self._labels(entry, survey)

    def _labels(self, entry: Entry, survey: Survey) -> Array:
        grid, size = survey.grid.coarser(MAP_FACTOR), (survey.image.width, survey.image.height)
        labels = labels_from_regions(entry.drawn(), grid)
        if path := self.label_files.get(entry.file.name):
            painted = labels_on_grid(read_label_image(path, size), size, grid)
            if unknown := set(np.unique(painted).tolist()) - {*LEARNED, UNLABELLED}:
                raise AcinusError(
                    f"{path.name} holds the value {min(unknown)}. Labels are 0 to 4, or 255 for unlabelled."
                )
            labels = np.where(labels == UNLABELLED, painted, labels).astype(np.uint8)
        if (labels == UNLABELLED).all():
            raise AcinusError("Its labels cover none of it. Check that they belong to this image.")
        labels[labels == Compartment.CONSOLIDATION] = Compartment.PARENCHYMA
        return labels

    def of(self, animals: Sequence[str]) -> "LabelledImages":
        return LabelledImages([entry for entry in self.entries if entry.sample.animal in animals], self.label_files)


def train(inputs: PathLike | Sequence[PathLike], options: CompartmentOptions, progress: Progress) -> Model:
    """Score on some animals that were left out, then train again on all."""
    if not (options.annotations or options.labels):
        raise AcinusError("Give the labels, with --annotations (drawn in QuPath) or --labels (label images).")
    if options.arch != "classic":
        require("train", "torch", "onnx", "onnxscript")
    entries = plan_inputs(inputs, options)
    files = (
        match_files(Path(options.labels), [entry.file.name for entry in entries], LABEL_IMAGES)
        if options.labels
        else {}
    )
    data = LabelledImages([entry for entry in entries if entry.annotations or entry.file.name in files], files)
    start = compartment_model(options.start or ("auto" if options.arch == "small" else "none"))
    if start and start.card["method"] != options.arch:
        raise AcinusError(f"The model to fine-tune has the architecture {start.card['method']}. Give that with --arch.")
    animals = shuffled([entry.sample.animal for entry in data.entries], options.seed)
    scores, rounds = [], 1 + (len(animals) > 1)
    note = "Not validated: that needs labels on at least 2 animals, named in a sheet given with --samples."
    if len(animals) > 1:
        held_out = math.ceil(HELD_OUT_SHARE * len(animals))
        trial = _fit(data.of(animals[held_out:]), options, start, part_of(progress, 0, rounds))
        models = {"trained": trial} | ({"before training": start} if start else {})
        scores = [{"model": name, **dice_scores(model, data.of(animals[:held_out]))} for name, model in models.items()]
        note = (
            f"Dice on {held_out} of {len(animals)} animals, left out of a trial run. The saved model was then trained "
            "on all."
        )
    model = _fit(data, options, start, part_of(progress, rounds - 1, rounds))
    return with_card(model, data.entries, options, held_out=scores, note=note)


def _fit(data: LabelledImages, options: CompartmentOptions, start: Model | None, progress: Progress) -> Model:
    if options.arch == "classic":
        return fit_classic(data, options.seed)
    from acinus.training.compartment_network import fit_network
    from acinus.training.loop import Schedule

    missing = sorted(set(LEARNED) - {int(label) for _, labels in data() for label in np.unique(labels)})
    if not start and (Compartment.PARENCHYMA in missing or len(missing) == len(LEARNED) - 1):
        raise AcinusError("Training from scratch needs labels of parenchyma and at least one other class.")
    examples = []
    for survey, labels in data():
        if start and missing:
            # The network would forget a class that nobody labelled, so its own finds of that class stand in.
            found = map_compartments(survey, start, mark_solid=False).labels
            labels = np.where((labels == UNLABELLED) & np.isin(found, missing), found, labels)
        examples.append(make_example(survey, BIT_OF_LABEL[labels]))
    steps, rate = FINE_TUNING if start else FROM_SCRATCH
    weights = [math.sqrt(np.count_nonzero(example.allowed)) for example in examples]
    return fit_network(
        examples, weights, options.arch, start, Schedule(options.steps or steps, rate), options.seed, progress
    )


def compartment_confusion(model: Model, survey: Survey, labels: Array) -> Array:
    found = map_compartments(survey, model, mark_solid=False).labels
    return confusion(labels, np.minimum(found, Compartment.OTHER.value), len(LEARNED))


def dice_scores(model: Model, data: LabelledImages) -> dict[str, float | None]:
    matrix = np.sum([compartment_confusion(model, survey, labels) for survey, labels in data()], axis=0)
    classes = {"outline": list(range(1, len(LEARNED)))} | {c.name.lower(): [c.value] for c in LEARNED[1:]}
    return {
        name: round(dice(matrix, members), 4) if matrix[members].any() else None for name, members in classes.items()
    }


TRAINER = Trainer(CompartmentOptions, train)

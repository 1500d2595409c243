"""`acinus train classifier`."""

import importlib.util
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from acinus.analyses.classify.fields import find_fields, model_grid
from acinus.analyses.classify.verdict import UNFAMILIAR, Verdicts
from acinus.errors import AcinusError
from acinus.extras import require
from acinus.images.grid import Array
from acinus.images.source import Scale
from acinus.measure.features import TILE_PX, tile_features, turned
from acinus.models.file import Model
from acinus.parallel import map_in_order
from acinus.settings import setting
from acinus.simulate.stains import shifted_stain
from acinus.study.plan import Entry, PathLike, as_paths, plan_inputs
from acinus.study.runner import core_count
from acinus.study.sheets import column_name
from acinus.training.common import Progress, Trainer, TrainingOptions, opened, with_card
from acinus.training.draws import advice, duplicate_pairs, fingerprint, units_of, validate
from acinus.training.linear_head import Examples, fit_head

DEFAULT_BACKBONE = "timm/vit_small_patch16_224.dino"
NORMAL_NAMES = ("normal", "healthy", "control", "non_tumour", "non_tumor")
FEWEST_IMAGES, MOST_IMAGES, MOST_CLASSES = 3, 10_000, 50
VIEWS = 6
MOST_TILES = 12
# Unless told otherwise, examples are shrunk until their short side is two tiles, but not so far that nuclei vanish.
MOST_DOWNSAMPLE, COARSEST_MPP = 4.0, 2.0
LARGEST_FIELD_PX = 4 * TILE_PX
DOMINANT_ANIMAL = 2 / 3


class ClassifierOptions(TrainingOptions):
    method: Literal["auto", "backbone", "paper"] = setting(
        "auto", "auto is backbone where the train extra is installed, and otherwise paper"
    )
    backbone: str = setting(DEFAULT_BACKBONE, "a timm model: its name on the Hugging Face hub, or a folder", "NAME")
    normal: str | None = setting(
        None, "the class that is normal (default: one named normal, healthy or control)", "CLASS"
    )
    downsample: float | None = setting(
        None, "shrink the examples by this factor (default: from their size)", "FACTOR", ge=1, le=64
    )


@dataclass(frozen=True)
class Framing:
    """The scale at which a model looks, and the size of what it labels."""

    mpp: float | None
    downsample: float
    field_px: tuple[int, int]


def train(inputs: PathLike | Sequence[PathLike], options: ClassifierOptions, progress: Progress) -> Model:
    if options.annotations:
        raise AcinusError("A classifier learns from whole images. Leave out --annotations.")
    entries = plan_inputs(inputs, options)
    names = _labels(entries, as_paths(inputs))
    classes = _classes(names)
    normal = _normal_class(classes, options.normal)
    framing, (network, description) = framing_of(entries, options.downsample), feature_network(options)
    examples, duplicates = read_examples(
        entries, [classes.index(name) for name in names], network, framing, options.seed, progress
    )
    verdicts, svm = Verdicts(classes, classes.index(normal) if normal else None), not network.onnx

    def predict(known: Examples, features: Array) -> Array:
        head = fit_head(known, svm)
        return verdicts.of_fields(head.probabilities(features), head.is_unfamiliar(features))

    validation = validate(examples, predict, options.seed)
    card = {
        "kind": "classifier",
        "method": "paper" if svm else "backbone",
        "description": description,
        "classes": classes,
        "column_names": [column_name(name) for name in classes],
        "normal": normal,
        **vars(framing),
        "validation": validation,
    }
    model = Model(card, network.onnx, vars(fit_head(examples, svm)))
    notes = _notes(entries, names, duplicates, validation, normal)
    return with_card(model, entries, options, held_out=_confusion_rows(verdicts, validation), note="\n".join(notes))


def _labels(entries: Sequence[Entry], inputs: Sequence[Path]) -> list[str]:
    """From the sheet, or the folder below the input, or else the input folder itself."""
    if entries[0].sample.label:
        return [entry.sample.label for entry in entries]
    if len(inputs) > 1:
        return [entry.file.path.parent.name for entry in entries]
    if loose := [entry.file.name for entry in entries if "/" not in entry.file.name]:
        raise AcinusError(
            f"{loose[0]} has no class. Put each class in a folder of its own, or give --samples with a label column."
        )
    return [entry.file.name.split("/")[0] for entry in entries]


def _classes(names: Sequence[str]) -> list[str]:
    counts = Counter(names)
    if len(counts) < 2:
        raise AcinusError(f"There is only one class, {names[0]}. A classifier needs examples of at least two.")
    if len(counts) > MOST_CLASSES or len(names) > MOST_IMAGES:
        raise AcinusError(f"The limits are {MOST_CLASSES} classes and {MOST_IMAGES:,} examples.")
    name, fewest = counts.most_common()[-1]
    if fewest < FEWEST_IMAGES:
        raise AcinusError(
            f"The class {name} has too few images: {fewest}. Each needs {FEWEST_IMAGES}, and better 10 to 20."
        )
    stems = [UNFAMILIAR, "", *map(column_name, counts)]
    if len(set(stems)) < len(stems):
        raise AcinusError(
            f"Class names must differ in their letters or digits, and none can be {UNFAMILIAR}: {', '.join(counts)}."
        )
    return sorted(counts)


def _normal_class(classes: Sequence[str], given: str | None) -> str | None:
    by_stem = {column_name(name): name for name in classes}
    if given and column_name(given) not in by_stem:
        raise AcinusError(f"--normal names {given}, but the classes are {', '.join(classes)}.")
    return next((by_stem[stem] for stem in ([column_name(given)] if given else NORMAL_NAMES) if stem in by_stem), None)


def framing_of(entries: Sequence[Entry], downsample: float | None) -> Framing:
    scales: list[Scale] = []
    sizes = []
    for entry in entries:
        with opened(entry, needs_scale=False) as image:
            scales.append(image.scale)
            sizes.append(sorted((image.width * image.scale.x, image.height * image.scale.y), reverse=True))
    known = [scale.is_known for scale in scales]
    if any(known) != all(known):
        raise AcinusError(
            f"{entries[known.index(True)].file.name} has a pixel size, but {entries[known.index(False)].file.name} has "
            "none. Give one for all, with --mpp or in the sheet."
        )
    native, size = float(np.median([scale.mean for scale in scales])), np.median(sizes, axis=0)
    most = COARSEST_MPP / native if all(known) else MOST_DOWNSAMPLE
    downsample = downsample or max(1.0, min(float(size[1]) / native / (2 * TILE_PX), most))
    long, short = np.clip(size / native / downsample, TILE_PX // 2, LARGEST_FIELD_PX).round().astype(int).tolist()
    return Framing(native * downsample if all(known) else None, downsample, (long, short))


def feature_network(options: ClassifierOptions) -> tuple[Model, str]:
    """A model that holds only the embedding's graph, if any, and the method in words."""
    published = "colour, co-occurrence, wavelet, nuclear and open-space features"
    asks_for_backbone = options.method == "backbone" or options.backbone != DEFAULT_BACKBONE
    if options.method == "paper" or not (asks_for_backbone or importlib.util.find_spec("timm")):
        return Model({"blocks": []}), f"a linear SVM on {published}"
    require("train", "torch", "timm", "onnx", "onnxscript")
    from acinus.training.backbone import frozen_embedding

    graph, blocks = frozen_embedding(options.backbone, TILE_PX)
    name = Path(options.backbone).name if Path(options.backbone).is_dir() else options.backbone
    return Model({"blocks": blocks}, graph), f"a ridge classifier on the frozen network {name} and on {published}"


def read_examples(
    entries: Sequence[Entry], labels: Sequence[int], network: Model, framing: Framing, seed: int, progress: Progress
) -> tuple[Examples, Array]:
    """The examples, and the pairs of them that are the same image."""

    def look(index: int) -> tuple[Array, Array]:
        rng = np.random.default_rng([seed, index])
        with opened(entries[index], needs_scale=False) as image:
            grid = model_grid(image, framing.mpp, framing.downsample)
            boxes = [(field, tile) for field in find_fields(image, grid, framing.field_px)[0] for tile in field.tiles]
            chosen = (boxes[place] for place in rng.permutation(len(boxes))[:MOST_TILES])
            tiles = np.vstack([replace(field, tiles=[tile]).read(image, grid) for field, tile in chosen])
            preview = grid.coarser(max(1, min(grid.shape) // TILE_PX))
            mark = fingerprint(image.read(preview, preview.box))
        views = (turned(tiles if view < 2 else shifted_stain(tiles, rng), view) for view in range(VIEWS))
        return np.stack([tile_features(view, network).mean(axis=0) for view in views]), mark

    seen = []
    for pair in map_in_order(look, range(len(entries)), core_count(None)):
        seen.append(pair)
        progress(len(seen) / len(entries))
    views, marks = map(np.stack, zip(*seen, strict=True))
    duplicates = duplicate_pairs(marks)
    for first, second in duplicates:
        if labels[first] != labels[second]:
            raise AcinusError(
                f"{entries[first].file.name} and {entries[second].file.name} are the same image, in different "
                "classes. Remove one."
            )
    blocks = [views.shape[2] - sum(network.card["blocks"]), *network.card["blocks"]]
    units = units_of([entry.sample.animal for entry in entries], duplicates)
    return Examples(views, np.array(labels), units, blocks, max(labels) + 1), duplicates


def _confusion_rows(verdicts: Verdicts, validation: dict[str, Any] | None) -> list[dict[str, Any]]:
    if not validation:
        return []
    return [
        {"true class": f"true {name}"}
        | {
            f"called {called}": None if mean is None else f"{mean:.2f} ± {sd:.2f}"
            for called, mean, sd in zip(verdicts.names, means, sds, strict=True)
        }
        for name, means, sds in zip(
            verdicts.classes, validation["confusion_mean"], validation["confusion_sd"], strict=True
        )
    ]


def _notes(
    entries: Sequence[Entry],
    names: Sequence[str],
    duplicates: Array,
    validation: dict[str, Any] | None,
    normal: str | None,
) -> list[str]:
    notes, has_animals = [], bool(entries[0].sample.animal)
    if validation:
        curve = validation["learning_curve"]
        points = ", ".join(
            f"{point['accuracy']:.1%} ± {100 * point['sd']:.1f} with {point['images_a_class']}" for point in curve
        )
        split = "whole animals" if has_animals else "single images"
        notes += [
            f"Mean ± SD of {validation['draws']} draws that left out {split}. Accuracy: {points} images a class.",
            advice(curve),
        ]
    else:
        notes.append("Not validated: no animal can be left out without losing a whole class.")
    if not has_animals:
        notes.append(
            "No animals were named. If images share an animal, these scores flatter: add --samples with an animal "
            "column."
        )
    for name in dict.fromkeys(names) if has_animals else ():
        ((_, count),) = Counter(
            entry.sample.animal for entry, own in zip(entries, names, strict=True) if own == name
        ).most_common(1)
        if count >= DOMINANT_ANIMAL * names.count(name):
            notes.append(
                f"Warning: {name} is confounded with one animal, which gave {count} of its {names.count(name)} "
                "images. The model may have learned that animal."
            )
    if len(duplicates):
        notes.append(
            f"Warning: {len(duplicates)} pairs of images are duplicates. Each pair was kept on one side of every split."
        )
    if not normal:
        notes.append("No class is the normal one, so results are sorted by doubt. Name one with --normal.")
    return notes


TRAINER = Trainer(ClassifierOptions, train)

"""Validation by repeated random draws, and the checks that keep it honest."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from acinus.images.grid import Array
from acinus.measure.features import turned
from acinus.measure.overlap import confusion
from acinus.training.linear_head import Examples

DRAWS = 10
TEST_SHARE = 1 / 3
CURVE_SIZES = (3, 5, 10, 20, 50, 100)
FINGERPRINT_PX = 24
SAME_PICTURE = 0.95
# From training examples and test features to an index for each, where `classes` stands for unfamiliar.
Predictor = Callable[[Examples, Array], Array]


def fingerprint(rgb: Array) -> Array:
    """Fine structure without the shading that all of a microscope's photos share."""
    small = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (FINGERPRINT_PX,) * 2, interpolation=cv2.INTER_AREA)
    detail = small - cv2.GaussianBlur(small.astype(np.float32), (0, 0), 2)
    unit: Array = detail / max(float(np.linalg.norm(detail)), 1e-6)
    return unit


def duplicate_pairs(fingerprints: Array) -> Array:
    """Pairs of images that are the same, even if turned, flipped, resized or recoloured."""
    flat = fingerprints.reshape(len(fingerprints), -1)
    alike = np.zeros((len(flat),) * 2, bool)
    for way in range(8):
        alike |= flat @ turned(fingerprints, way).reshape(flat.shape).T > SAME_PICTURE
    return np.argwhere(np.triu(alike, 1))


def units_of(animals: Sequence[str], duplicates: Array) -> Array:
    units = np.unique([animal or f"\0{index}" for index, animal in enumerate(animals)], return_inverse=True)[1]
    for first, second in duplicates:
        units[units == units[second]] = units[first]
    return units


def held_out(examples: Examples, rng: np.random.Generator) -> Array:
    """Whole units, up to about a third of each class. Every class keeps some examples to train on."""
    sizes, out = np.bincount(examples.labels), np.zeros(len(examples.labels), bool)
    for unit in rng.permutation(np.unique(examples.units)):
        own = examples.units == unit
        before, after = (np.bincount(examples.labels[chosen], minlength=len(sizes)) for chosen in (out, out | own))
        if (after < sizes).all() and (before < TEST_SHARE * sizes - 0.5)[examples.labels[own]].all():
            out |= own
    return out


def first_of_each_class(labels: Array, candidates: Array, count: int) -> Array:
    return np.concatenate([candidates[labels[candidates] == label][:count] for label in np.unique(labels)])


def validate(examples: Examples, predict: Predictor, seed: int) -> dict[str, Any] | None:
    """Confusion matrices and a learning curve. None if nothing can be held out."""
    rng, classes = np.random.default_rng(seed), examples.classes
    splits = [
        (out, rng.permutation(np.flatnonzero(~out)))
        for out in (held_out(examples, rng) for _ in range(DRAWS))
        if out.any()
    ]
    if not splits:
        return None
    available = round(float(np.mean([len(rest) / classes for _, rest in splits])))
    curve = []
    for size in [*(size for size in CURVE_SIZES if size < 0.8 * available), len(examples.labels)]:
        matrices = []
        for out, rest in splits:
            found = predict(
                examples.subset(first_of_each_class(examples.labels, rest, size)), examples.as_predicted[out]
            )
            matrices.append(confusion(examples.labels[out], found, classes + 1)[:classes])
        accuracies = [np.trace(matrix) / matrix.sum() for matrix in matrices]
        curve.append(
            {
                "images_a_class": min(size, available),
                "accuracy": round(float(np.mean(accuracies)), 4),
                "sd": round(float(np.std(accuracies)), 4),
            }
        )
    counts = np.ma.array(matrices)
    shares = counts / counts.sum(axis=2, keepdims=True)  # Masked where a draw tested no image of a class.
    return {
        "draws": len(splits),
        "learning_curve": curve,
        "confusion_mean": shares.mean(axis=0).round(3).tolist(),
        "confusion_sd": shares.std(axis=0).round(3).tolist(),
    }


def advice(curve: Sequence[dict[str, float]]) -> str:
    if len(curve) < 2:
        return "There are too few examples for a learning curve. Aim at 10 to 20 a class."
    gain = curve[-1]["accuracy"] - curve[-2]["accuracy"]
    step = f"from {curve[-2]['images_a_class']} to {curve[-1]['images_a_class']} images a class"
    if gain > 0.01:
        return f"Accuracy rose by {100 * gain:.0f} points {step}, so more examples would probably help."
    return (
        f"Accuracy hardly changed {step}. More examples of the same kind may add little; those from new animals add "
        "most."
    )

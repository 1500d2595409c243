"""Support vector machines, trees and forests as plain arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from acinus.images.grid import Array
from acinus.models.tree import predict_tree, tree_arrays


def _with_prefix(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def classifier_arrays(pipeline: Any) -> dict[str, Array]:
    """From a scikit-learn pipeline that scales, selects, and ends in a tree, a forest or one SVM for each class."""
    scaler, selector, classifier = (step for _, step in pipeline.steps)
    chosen = selector.get_support(indices=True)
    arrays = {
        "chosen": chosen,
        "centre": scaler.mean_[chosen],
        "spread": scaler.scale_[chosen],
        "classes": classifier.classes_,
    }
    for number, member in enumerate(getattr(classifier, "estimators_", [classifier])):
        if hasattr(member, "tree_"):
            own = tree_arrays(member)
        elif hasattr(member, "support_vectors_"):
            own = {"vectors": member.support_vectors_, "weights": member.dual_coef_[0], "gamma": np.array(member.gamma)}
        else:
            own = {"weights": member.coef_[0]}
        own |= {"offset": member.intercept_} if hasattr(member, "intercept_") else {}
        arrays |= {f"{number}.{name}": array for name, array in own.items()}
    return arrays


def class_scores(arrays: Mapping[str, Array], features: Array, classes: int) -> Array:
    """Between 0 and 1 for each class. The highest is the prediction."""
    points = (features[:, arrays["chosen"]] - arrays["centre"]) / arrays["spread"]
    members = [
        _with_prefix(arrays, f"{number}.") for number in sorted({int(n.split(".")[0]) for n in arrays if "." in n})
    ]
    if "children" in members[0]:
        found = np.mean([predict_tree(tree, points) for tree in members], axis=0)
    else:
        margins = np.column_stack([_margin(machine, points) for machine in members])
        margins = np.c_[-margins, margins] if len(members) == 1 else margins
        found = 0.5 + 0.5 * margins / (1 + np.abs(margins))
    scores = np.zeros((len(features), classes), np.float32)
    scores[:, arrays["classes"]] = found
    return scores


def _margin(machine: Mapping[str, Array], points: Array) -> Array:
    if "vectors" in machine:
        vectors = machine["vectors"]
        points = np.exp(
            -machine["gamma"] * ((points**2).sum(axis=1)[:, None] - 2 * points @ vectors.T + (vectors**2).sum(axis=1))
        )
    return np.asarray(points @ machine["weights"] + machine["offset"])


def phase_arrays(arrays: Mapping[str, Array], phase: str) -> dict[str, Array]:
    """The arrays of one of several classifiers in a model."""
    return _with_prefix(arrays, f"{phase}/")

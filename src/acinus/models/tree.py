"""A decision tree as plain arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from acinus.images.grid import Array


def tree_arrays(fitted: Any) -> dict[str, Array]:
    """From a scikit-learn tree."""
    tree = fitted.tree_
    return {
        "children": np.c_[tree.children_left, tree.children_right],
        "feature": tree.feature,
        "threshold": tree.threshold,
        "shares": tree.value[:, 0],
    }


def predict_tree(tree: Mapping[str, Array], features: Array) -> Array:
    """The share of each class in the leaf that each row reaches."""
    features = features.astype(np.float32)  # As scikit-learn compares them.
    node = np.zeros(len(features), int)
    for _ in range(len(tree["children"])):
        rows = np.flatnonzero(tree["children"][node, 0] >= 0)
        if not rows.size:
            break
        goes_right = features[rows, tree["feature"][node[rows]]] > tree["threshold"][node[rows]]
        node[rows] = tree["children"][node[rows], goes_right.astype(int)]
    shares: Array = tree["shares"][node]
    return shares

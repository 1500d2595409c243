"""How well two masks agree."""

import math

import cv2
import numpy as np

from acinus.images.grid import Array


def confusion(truth: Array, predicted: Array, classes: int) -> Array:
    """Rows are the truth. Values of `truth` beyond the classes are unlabelled."""
    labelled = truth < classes
    pairs = truth[labelled].astype(np.intp) * classes + predicted[labelled]
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def dice(matrix: Array, members: list[int]) -> float:
    """Of some classes taken together. It is the same as F1."""
    both = matrix[members].sum() + matrix[:, members].sum()
    return float(2 * matrix[np.ix_(members, members)].sum() / both) if both else math.nan


def iou(matrix: Array, member: int) -> float:
    score = dice(matrix, [member])
    return score / (2 - score)


def hausdorff_px(first: Array, second: Array) -> float:
    """The farthest that either outline strays from the other."""
    if not (first.any() and second.any()):
        return math.nan
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    one, other = (mask > cv2.erode(mask.view(np.uint8), cross, borderValue=0) for mask in (first, second))
    return max(
        float(cv2.distanceTransform((~to).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[start].max())
        for start, to in ((one, other), (other, one))
    )

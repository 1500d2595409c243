"""Fitting a linear classifier to few examples, and calibrating it on those that it hasn't seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from acinus.images.grid import Array
from acinus.models.linear import LinearHead, nearest_distance, softmax

RIDGE = 0.3
SVM_COST = 3.0
CALIBRATION_FOLDS = 5
REACH_MARGIN = 1.1
TEMPERATURES = np.geomspace(0.3, 40, 80)


@dataclass(frozen=True)
class Examples:
    views: Array  # Examples × views × features. The first two views are only turned, and the rest restained.
    labels: Array
    units: Array  # Examples of one animal, or copies of one image, have the same unit. No split parts them.
    blocks: Sequence[int]  # Each block of features gets the same say, however long it is.
    classes: int

    @property
    def as_predicted(self) -> Array:
        features: Array = self.views[:, :2].mean(axis=1)
        return features

    def subset(self, chosen: Array) -> "Examples":
        return replace(self, views=self.views[chosen], labels=self.labels[chosen], units=self.units[chosen])


def _uncalibrated(examples: Examples, svm: bool) -> LinearHead:
    from sklearn.linear_model import Ridge
    from sklearn.svm import LinearSVC

    count = examples.views.shape[1]
    features, labels = examples.views.reshape(-1, examples.views.shape[2]), np.repeat(examples.labels, count)
    spread = features.std(axis=0)
    say = np.repeat(1 / np.sqrt(np.multiply(examples.blocks, len(examples.blocks))), examples.blocks)
    # A feature that never varied is given some spread, or any change in it would decide alone.
    centre, scale = (
        features.mean(axis=0),
        (say / np.maximum(spread, 0.01 * np.median(spread) + 1e-9)).astype(np.float32),
    )
    points = (features - centre) * scale
    sizes = np.bincount(labels, minlength=examples.classes)
    balance = len(labels) / np.count_nonzero(sizes) / sizes[labels]
    is_class = np.eye(examples.classes)[labels]
    weights, offsets = (
        np.zeros((points.shape[1], examples.classes), np.float32),
        np.full(examples.classes, -1, np.float32),
    )
    if svm:
        for index in np.flatnonzero((sizes > 0) & (sizes < len(labels))):
            machine = LinearSVC(C=SVM_COST, dual=False).fit(points, is_class[:, index], balance)
            weights[:, index], offsets[index] = machine.coef_[0], machine.intercept_[0]
    else:
        ridge = Ridge(RIDGE * count).fit(points, 2 * is_class - 1, balance)
        weights[:], offsets[:] = ridge.coef_.T, ridge.intercept_
    return LinearHead(centre, scale, weights, offsets, points, np.array(np.inf))


def stratified_folds(units: Array, labels: Array, count: int) -> Array:
    """Units, such as animals, are dealt out class by class, so each fold gets its share of each."""
    _, unit_of = np.unique(units, return_inverse=True)
    typical = np.bincount(unit_of, labels) / np.bincount(unit_of)
    folds: Array = np.argsort(np.argsort(typical, stable=True))[unit_of] % count
    return folds


def fit_head(examples: Examples, svm: bool) -> LinearHead:
    units = examples.units if np.ptp(examples.units) else np.arange(len(examples.units))
    folds, scores, distances = (
        stratified_folds(units, examples.labels, CALIBRATION_FOLDS),
        np.zeros((len(examples.labels), examples.classes)),
        np.zeros(len(examples.labels)),
    )
    judged = np.zeros(len(folds), bool)
    for fold in np.unique(folds):
        out = folds == fold
        head, unseen = _uncalibrated(examples.subset(~out), svm), examples.as_predicted[out]
        scores[out], distances[out] = head.scores(unseen), nearest_distance(head.standardised(unseen), head.examples)
        judged[out] = np.isin(examples.labels[out], examples.labels[~out])
    # Platt's softened targets: a few right answers don't prove certainty.
    doubt = 1 / (judged.sum() + 2)
    targets = np.eye(examples.classes)[examples.labels[judged]] * (1 - doubt) + doubt / examples.classes
    losses = [-(targets * np.log(softmax(scores[judged] * factor) + 1e-12)).sum() for factor in TEMPERATURES]
    factor = np.float32(TEMPERATURES[np.argmin(losses)])
    low, high = np.percentile(distances, [25, 75])
    reach = REACH_MARGIN * min(distances.max(), high + 3 * (high - low))  # One odd example must not widen it.
    head = _uncalibrated(examples, svm)
    return replace(head, weights=head.weights * factor, offsets=head.offsets * factor, reach=np.array(reach))

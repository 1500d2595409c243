"""A linear classifier as plain arrays, with calibrated probabilities and a test for the unfamiliar."""

from dataclasses import dataclass

import numpy as np

from acinus.images.grid import Array


def softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Array = odds / odds.sum(axis=-1, keepdims=True)
    return shares


def nearest_distance(points: Array, examples: Array) -> Array:
    squared = (points**2).sum(axis=1)[:, None] - 2 * points @ examples.T + (examples**2).sum(axis=1)
    distance: Array = np.sqrt(np.maximum(squared.min(axis=1), 0))
    return distance


@dataclass(frozen=True)
class LinearHead:
    centre: Array
    scale: Array
    weights: Array  # Features × classes.
    offsets: Array
    examples: Array  # The training features, standardised.
    reach: Array  # How far from the nearest example a familiar image can lie.

    def standardised(self, features: Array) -> Array:
        points: Array = (features - self.centre) * self.scale
        return points

    def scores(self, features: Array) -> Array:
        scores: Array = self.standardised(features) @ self.weights + self.offsets
        return scores

    def probabilities(self, features: Array) -> Array:
        return softmax(self.scores(features))

    def is_unfamiliar(self, features: Array) -> Array:
        return nearest_distance(self.standardised(features), self.examples) > self.reach

"""From class probabilities to a label. Passing a lesion as normal is the error to avoid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from acinus.images.grid import Array

UNFAMILIAR = "unfamiliar"
SURE_OF_NORMAL = 0.7
# Some fields of any large image are misjudged, so it takes this share of them to change its label.
LEAST_ABNORMAL_SHARE = 0.05


@dataclass(frozen=True)
class Verdicts:
    classes: Sequence[str]
    normal: int | None

    @property
    def names(self) -> list[str]:
        return [*self.classes, UNFAMILIAR]

    def of_fields(self, probabilities: Array, unfamiliar: Array) -> Array:
        """Indices into `names`."""
        if self.normal is None:
            return np.asarray(probabilities.argmax(axis=1))
        others = np.where(np.arange(len(self.classes)) == self.normal, -1, probabilities).argmax(axis=1)
        looks_normal = probabilities[:, self.normal] >= SURE_OF_NORMAL
        return np.where(looks_normal, np.where(unfamiliar, len(self.classes), self.normal), others)

    def overall(self, areas: Array) -> int:
        """From the area of each verdict: normal only if nearly all is, or else the most extensive of the others."""
        if self.normal is None:
            return int(areas.argmax())
        others = np.where(np.arange(len(areas)) == self.normal, 0, areas)
        return int(others.argmax()) if others.sum() >= LEAST_ABNORMAL_SHARE * areas.sum() else self.normal

    def priority(self, probabilities: Array, unfamiliar: Array) -> Array:
        settled = probabilities.max(axis=1) if self.normal is None else probabilities[:, self.normal]
        return np.where(unfamiliar, 1, 1 - settled)

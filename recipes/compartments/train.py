"""The two stages of training, and the folds that test them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from acinus.images.grid import Array, Box
from acinus.models.file import Model, load_model
from acinus.tissue.components import Components, disc
from acinus.training.compartment_network import fit_network
from acinus.training.examples import BIT_OF_LABEL, UNLABELLED, Example, make_example
from acinus.training.loop import Schedule
from recipes.compartments import sources

SEED = 1
FIRST_STAGE = Schedule(steps=12000, rate=4e-3)
SECOND_STAGE = Schedule(steps=6000, rate=2.5e-3)
LOBES_SHARE = 0.45
# Each labelled scan is cut into three upright blocks, at these shares of its width. No airway is cut.
BLOCK_EDGES = (0, 0.33, 0.61, 1)
FOLDS = range(len(BLOCK_EDGES) - 1)


def blocks(labels: Array) -> list[Box]:
    height, width = labels.shape
    return [Box(int(left * width), 0, int(right * width), height) for left, right in pairwise(BLOCK_EDGES)]


def main_lobe_only(labels: Array) -> Array:
    """Two scans overlap, each showing a piece of the other's lobe. That piece would leak across folds."""
    lung = Components((labels > 0).view(np.uint8), 8)
    others = lung.mask(lung.area < lung.area.max())
    return np.where(cv2.dilate(others, disc(15)), UNLABELLED, labels).astype(np.uint8)


@dataclass
class Recipe:
    data: Path
    work: Path  # Finished stages are kept here, so that an interrupted run goes on.

    @cached_property
    def groups(self) -> list[tuple[float, list[Example]]]:
        """Everything but the labelled scans, with each group's share of the patches."""
        return [
            (0.32, list(sources.simulated(self.data, SEED))),
            (0.52, list(sources.outlined(self.data, coarse=False))),
            (0.08, list(sources.outlined(self.data, coarse=True))),
            (0.07, list(sources.influenza(self.data))),
            (0.01, list(sources.heart(self.data))),
        ]

    def first_stage(self) -> Model:
        """It never sees the labelled scans, so every fold can start from it."""
        return self._stage("first", [], None, FIRST_STAGE)

    def second_stage(self, held_out: int | None) -> Model:
        lobes = []
        for name in sources.LOBES:
            survey, labels = sources.lobe(self.data, name)
            whole = make_example(survey, BIT_OF_LABEL[main_lobe_only(labels)])
            if held_out is None:
                lobes.append(whole)
            else:
                block = blocks(labels)[held_out]
                sides = (
                    Box(0, 0, block.left, block.bottom),
                    Box(block.right, 0, labels.shape[1], block.bottom),
                )
                lobes += [whole.part(side) for side in sides if side.width]
        name = "all" if held_out is None else f"fold{held_out}"
        return self._stage(name, lobes, self.first_stage(), SECOND_STAGE)

    def _stage(self, name: str, lobes: list[Example], start: Model | None, schedule: Schedule) -> Model:
        path = self.work / f"{name}.model"
        if not path.exists():
            examples, weights = [], []
            for share, group in [*self.groups, (LOBES_SHARE / (1 - LOBES_SHARE), lobes)]:
                sizes = np.sqrt([np.count_nonzero(example.allowed > 1) for example in group])
                examples += group
                weights += list(share * sizes / sizes.sum())

            def progress(done: float) -> None:
                print(f"\r{name}: {done:.0%}", end="", flush=True)

            fit_network(examples, weights, "small", start, schedule, SEED, progress).save(path)
        return load_model(path, "compartments")

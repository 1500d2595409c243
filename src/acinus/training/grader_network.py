"""The grader's network: a pretrained backbone and two dense layers."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from acinus.images.grid import Array
from acinus.training.backbone import Normalised, pretrained
from acinus.training.common import Progress
from acinus.training.export import export
from acinus.training.loop import Batch, Schedule, best_device, fit, mixed_precision

HIDDEN = 128
HEAD_SCHEDULE = Schedule(steps=300, rate=2e-3, gentle=True)
HEAD_BATCH = 64
TUNING_RATE, TUNING_BATCH = 1e-4, 8
Draw = Callable[[int, np.random.Generator], Array]  # A random training picture of the numbered image.


class Grader(nn.Module):
    def __init__(self, backbone: Any, head: nn.Module) -> None:
        super().__init__()
        self.normalised, self.backbone, self.head = Normalised(backbone), backbone, head

    def embed(self, pixels: Tensor) -> Tensor:
        embedding: Tensor = self.backbone(self.normalised(pixels))
        return embedding

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.head(self.embed(pixels))
        return logits

    def train(self, mode: bool = True) -> "Grader":
        """Batches are too small to estimate batch norm's statistics again."""
        super().train(mode)
        self.backbone.eval()
        return self


class Standardised(nn.Module):
    def __init__(self, examples: Array) -> None:
        super().__init__()
        spread = examples.std(axis=0)
        self.centre = nn.Buffer(torch.from_numpy(examples.mean(axis=0)))
        self.spread = nn.Buffer(torch.from_numpy(spread + 0.1 * spread.mean() + 1e-6))

    def forward(self, embedding: Tensor) -> Tensor:
        return (embedding - self.centre) / self.spread


def frozen_grader(name: str, size_px: int) -> Grader:
    """Without a head, so its output is the embedding."""
    return Grader(pretrained(name, size_px), nn.Identity())


def outputs(network: nn.Module, inputs: Sequence[Array] | Array) -> Array:
    device = best_device()
    network.to(device).eval()
    with torch.no_grad(), mixed_precision(device):
        found = [network(torch.from_numpy(one[None]).to(device)).float().cpu().numpy() for one in inputs]
    network.to("cpu")
    return np.vstack(found)


def _balanced(labels: Array, count: int, rng: np.random.Generator) -> Array:
    odds = 1 / np.bincount(labels)[labels]
    return rng.choice(len(labels), count, p=odds / odds.sum())


def _loss(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels, label_smoothing=0.05)


def fit_head(embeddings: Array, labels: Array, classes: int, seed: int) -> nn.Module:
    """`embeddings` is images × pictures × features."""
    torch.manual_seed(seed)
    rng, width = np.random.default_rng(seed), embeddings.shape[2]
    head = nn.Sequential(
        Standardised(embeddings.reshape(-1, width)),
        nn.Dropout(0.5),
        nn.Linear(width, HIDDEN),
        nn.ReLU(),
        nn.Linear(HIDDEN, classes),
    )

    def batch_at(step: int) -> Batch:
        images = _balanced(labels, HEAD_BATCH, rng)
        return embeddings[images, rng.integers(embeddings.shape[1], size=HEAD_BATCH)], labels[images]

    fit(head, batch_at, _loss, HEAD_SCHEDULE, lambda done: None)
    return head


def fine_tuned(
    grader: Grader,
    draw: Draw,
    images: Array,
    labels: Array,
    epochs: int,
    checkpoint: Path,
    seed: int,
    progress: Progress,
) -> Grader:
    """All layers, starting from a fitted head. An epoch is one picture of each image."""
    tuned = copy.deepcopy(grader)

    def batch_at(step: int) -> Batch:
        rng = np.random.default_rng([seed, step])  # By step, so that a resumed run draws the same.
        chosen = _balanced(labels, TUNING_BATCH, rng)
        return np.stack([draw(image, rng) for image in images[chosen]]), labels[chosen]

    steps = max(1, epochs * len(images) // TUNING_BATCH)
    fit(tuned, batch_at, _loss, Schedule(steps, TUNING_RATE, gentle=True, checkpoint=checkpoint), progress)
    return tuned


def as_onnx(grader: Grader, example: Array) -> bytes:
    return export(nn.Sequential(grader, nn.Softmax(1)), torch.from_numpy(example[None]))

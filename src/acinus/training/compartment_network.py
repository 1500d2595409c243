"""Fitting a compartment network to labelled examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from acinus.models.file import Model
from acinus.tissue.classes import LEARNED
from acinus.tissue.survey import OVERVIEW_FACTOR, WORKING_UM
from acinus.training.augment import PatchMaker
from acinus.training.common import Progress
from acinus.training.examples import Example
from acinus.training.export import load_weights, to_onnx, weight_arrays
from acinus.training.loop import Schedule, fit
from acinus.training.networks import PublishedCompartmentNet, SmallUNet

INPUT_CHANNELS = 4
# Vessels are few and faint, and a plain loss would learn to miss them.
CLASS_WEIGHTS = (1.0, 1.0, 1.5, 2.0, 1.3)


@dataclass(frozen=True)
class Architecture:
    network: type[SmallUNet] | type[PublishedCompartmentNet]
    batches: Sequence[tuple[int, int]]  # Taken in turn: how many patches, and their size in overview pixels.


ARCHITECTURES = {
    # Small patches show many vessels for their cost. Large ones teach what only the far side of a space reveals.
    "small": Architecture(SmallUNet, [(12, 256), (12, 256), (4, 512)]),
    "unet": Architecture(PublishedCompartmentNet, [(8, 320)]),
}


def set_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """Cross-entropy where a label is a set of classes: any of them is right."""
    logits = functional.interpolate(logits.contiguous(), allowed.shape[1:], mode="bilinear")
    bits = torch.tensor([1 << compartment for compartment in LEARNED], dtype=torch.uint8, device=logits.device)
    is_allowed = (allowed[:, None] & bits[:, None, None] > 0).float()
    right = (logits.softmax(1) * is_allowed).sum(1)
    weights = torch.tensor(CLASS_WEIGHTS, device=logits.device)[:, None, None]
    weight = (is_allowed * weights).sum(1) / is_allowed.sum(1).clamp(min=1)
    return -(torch.log(right + 1e-5) * weight).sum() / weight.sum().clamp(min=1)


def fit_network(
    examples: Sequence[Example],
    weights: Sequence[float],
    arch: str,
    start: Model | None,
    schedule: Schedule,
    seed: int,
    progress: Progress,
) -> Model:
    torch.manual_seed(seed)
    architecture = ARCHITECTURES[arch]
    network = architecture.network(INPUT_CHANNELS, len(LEARNED))
    if start:
        load_weights(network, start.arrays)
    patches = PatchMaker(examples, weights, seed)
    batches = architecture.batches
    fit(network, lambda step: patches.batch(*batches[step % len(batches)]), set_loss, schedule, progress)
    card = {
        "kind": "compartments",
        "method": arch,
        "mpp": WORKING_UM * OVERVIEW_FACTOR,
        "classes": [compartment.region_name for compartment in LEARNED],
        "size_multiple": network.size_multiple,
        "parameters": sum(weight.numel() for weight in network.parameters()),
    }
    return Model(card, to_onnx(network, (INPUT_CHANNELS, 640, 960), any_size=True), weight_arrays(network))

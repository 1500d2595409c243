"""Fitting a network that tells air from tissue."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from acinus.images.grid import Array, Box, crop
from acinus.models.file import Model
from acinus.tissue.airspace_published import ZOOM, as_input
from acinus.tissue.survey import WORKING_UM
from acinus.training.common import Progress
from acinus.training.export import to_onnx
from acinus.training.icnet import ICNet
from acinus.training.loop import Batch, Schedule, fit
from acinus.training.networks import UNet

PATCH_PX = 352
BATCH = 9
NETWORKS: dict[str, Callable[[], ICNet | UNet]] = {
    "icnet": lambda: ICNet(1, 2),
    "unet": lambda: UNet(1, 2, (16, 32, 64, 128)),
    "small-unet": lambda: UNet(1, 2, (8, 16, 32, 32)),
}


def _loss(logits: Tensor, air: Tensor) -> Tensor:
    return functional.cross_entropy(logits, air.long())


def fit_airspace(
    pieces: Sequence[tuple[Array, Array]],
    arch: str,
    epochs: int,
    rate: float,
    seconds: float,
    seed: int,
    progress: Progress,
) -> Model:
    """`pieces` are pairs of density and air. An epoch is one pass over their patches, which overlap by half."""
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), NETWORKS[arch]()
    patches = [
        (piece, left, top)
        for piece in pieces
        for top in range(0, max(1, piece[0].shape[0] - PATCH_PX // 2), PATCH_PX // 2)
        for left in range(0, max(1, piece[0].shape[1] - PATCH_PX // 2), PATCH_PX // 2)
    ]
    steps = max(1, epochs * len(patches) // BATCH)
    order = np.concatenate([rng.permutation(len(patches)) for _ in range(epochs + BATCH)])

    def batch_at(step: int) -> Batch:
        pairs = []
        for piece, left, top in (patches[index] for index in order[step * BATCH : (step + 1) * BATCH]):
            # A small shift, so that walls fall differently on the network's coarse cells each time.
            x, y = (
                max(0, min(at + int(rng.integers(-16, 16)), side - PATCH_PX))
                for at, side in zip((left, top), piece[0].shape[::-1], strict=True)
            )
            pair = np.stack([crop(layer, Box(x, y, x + PATCH_PX, y + PATCH_PX)) for layer in piece])
            pairs.append(np.rot90(pair, int(rng.integers(4)), (1, 2))[..., :: rng.choice([1, -1])])
        density, air = np.stack(pairs, axis=1)
        return as_input(density), air

    fit(network, batch_at, _loss, Schedule(steps, rate, seconds), progress)
    card = {
        "kind": "airspace",
        "method": arch,
        "mpp": WORKING_UM / ZOOM,
        "classes": ["tissue", "air"],
        "patch_px": PATCH_PX,
    }
    return Model(card, to_onnx(network, (1, PATCH_PX, PATCH_PX), any_size=False))

"""A frozen, pretrained network from timm, as an ONNX graph from a tile to its embedding."""

import logging
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from acinus.errors import AcinusError
from acinus.training.export import export

# One ONNX file holds at most 2 GB.
MOST_PARAMETERS = 450_000_000
MIDDLE_DEPTH = 0.7


def pretrained(name: str, size_px: int) -> Any:
    """By its name on the Hugging Face hub, or from a folder with config.json and its weights."""
    source = f"local-dir:{name}" if Path(name).is_dir() else f"hf-hub:{name}" if "/" in name else name
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        network: Any = timm.create_model(source, pretrained=True, num_classes=0)
    except Exception as error:
        raise AcinusError(
            f"The backbone {name} could not be loaded ({str(error).splitlines()[0]}). Check its name and your "
            "connection, or name a folder that holds it with --backbone."
        ) from error
    if sum(weight.numel() for weight in network.parameters()) > MOST_PARAMETERS:
        raise AcinusError(f"The backbone {name} has more than the limit of {MOST_PARAMETERS:,} parameters.")
    if hasattr(network, "set_input_size"):
        network.set_input_size(img_size=(size_px, size_px))
    return network


class Normalised(nn.Module):
    """From RGB bytes, channels last, to what a pretrained network expects."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        facts = network.pretrained_cfg
        self.mean, self.spread = (nn.Buffer(255 * torch.tensor(facts[key])[:, None, None]) for key in ("mean", "std"))

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.spread


class Embedding(nn.Module):
    """The network's own summary, and the mean and SD of a middle layer, which knows texture better."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.normalised, self.network = Normalised(network), network

    def blocks(self, pixels: Tensor) -> list[Tensor]:
        network, inputs = self.network, self.normalised(pixels)
        if not hasattr(network, "forward_intermediates"):
            return [network(inputs)]
        last, layers = network.forward_intermediates(inputs, norm=True)
        middle = layers[int(MIDDLE_DEPTH * len(layers))].flatten(2)
        return [network.forward_head(last, pre_logits=True), middle.mean(2), middle.std(2)]

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.cat(self.blocks(pixels), 1)


def frozen_embedding(name: str, size_px: int) -> tuple[bytes, list[int]]:
    """The graph, and the length of each block of its output."""
    embedding, example = (
        Embedding(pretrained(name, size_px)).eval(),
        torch.zeros(1, size_px, size_px, 3, dtype=torch.uint8),
    )
    with torch.no_grad():
        sizes = [block.shape[1] for block in embedding.blocks(example)]
    return export(embedding, example), sizes

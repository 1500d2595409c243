"""From a trained network to the ONNX graph that measuring runs."""

import logging
import warnings
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from acinus.images.grid import Array


class _Probabilities(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        # Written out, since the runtime's softmax across channels is as slow as several layers.
        logits: Tensor = self.network(pixels)
        odds = torch.exp(logits - logits.amax(1, keepdim=True))
        return odds / odds.sum(1, keepdim=True)


def to_onnx(network: nn.Module, example: tuple[int, int, int], any_size: bool) -> bytes:
    """A graph from an image to class probabilities. `example` is an image's channels, height and width."""
    return export(_Probabilities(network), torch.zeros(1, *example), free_axes=(2, 3) if any_size else ())


def export(network: nn.Module, example: Tensor, free_axes: Sequence[int] = ()) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (example,),
            input_names=["input"],
            dynamic_shapes=(dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC),),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that trained it.
    for part in (
        proto.graph,
        *proto.graph.node,
        *proto.graph.value_info,
        *proto.graph.input,
        *proto.graph.output,
    ):
        del part.metadata_props[:]
    return bytes(proto.SerializeToString())


def weight_arrays(network: nn.Module) -> dict[str, Array]:
    """Kept beside the graph for fine-tuning, since export folds layers together. Half precision is enough."""
    return {name: weight.clamp(-6e4, 6e4).half().numpy() for name, weight in network.state_dict().items()}


def load_weights(network: nn.Module, arrays: Mapping[str, Array]) -> None:
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})

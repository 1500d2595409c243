"""The training loop that every network shares."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from acinus.images.grid import Array
from acinus.training.common import Progress

Batch = tuple[Array, Array]
Stateful = nn.Module | torch.optim.Optimizer
CHECKPOINT_SECONDS = 120
Loss = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float = 2e-3
    seconds: float = math.inf  # Training is squeezed into this time, if the steps would take longer.
    gentle: bool = False  # Adam alone, for pretrained or dense layers.
    checkpoint: Path | None = None  # Progress is saved here, and taken up again.


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """Only where the hardware makes it faster."""
    if device.type == "cuda":
        is_fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_fast = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=is_fast)


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view, since kernels are stored with their channels last."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


def fit(
    network: nn.Module, batch_at: Callable[[int], Batch], loss_of: Loss, schedule: Schedule, progress: Progress
) -> None:
    """Train in place, on a GPU if there is one. The network comes back on the CPU, ready to predict."""
    device = best_device()
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    # Muon learns convolutions in far fewer steps than Adam, but takes only matrices. These share their memory.
    kernels = [] if schedule.gentle else [one.weight for one in network.modules() if isinstance(one, nn.Conv2d)][1:-1]
    matrices = [_as_matrix(kernel.detach()) for kernel in kernels]
    others = [weight for weight in network.parameters() if not any(weight is kernel for kernel in kernels)]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(others, schedule.rate, weight_decay=0)]
    if matrices:
        optimisers.append(torch.optim.Muon(matrices, schedule.rate, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"))
    started = saved = time.monotonic()
    for step in range(_resume(schedule.checkpoint, [network, *optimisers]), schedule.steps):
        done = max((step + 0.5) / schedule.steps, (time.monotonic() - started) / schedule.seconds)
        if done >= 1:
            break
        inputs, targets = (torch.from_numpy(array).to(device) for array in batch_at(step))
        with mixed_precision(device):
            outputs = network(inputs if schedule.gentle else inputs.contiguous(memory_format=torch.channels_last))
        network.zero_grad()
        loss_of(outputs.float(), targets).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for kernel, matrix in zip(kernels, matrices, strict=True):
            matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = schedule.rate * min(done / 0.03, 1, (1 - done) / 0.7)
            optimiser.step()
        if schedule.checkpoint and (step + 1 == schedule.steps or time.monotonic() - saved > CHECKPOINT_SECONDS):
            _save(schedule.checkpoint, [network, *optimisers], step + 1)
            saved = time.monotonic()
        progress(done)
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def _save(path: Path, parts: Sequence[Stateful], steps_done: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save((steps_done, [part.state_dict() for part in parts]), path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)


def _resume(path: Path | None, parts: Sequence[Stateful]) -> int:
    """How many steps are already done."""
    if path is None or not path.exists():
        return 0
    steps_done, states = torch.load(path, map_location="cpu", weights_only=True)
    for part, state in zip(parts, states, strict=True):
        part.load_state_dict(state)
    return int(steps_done)

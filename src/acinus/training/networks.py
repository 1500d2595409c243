"""Segmentation networks. Each returns logits, at its input's size or coarser."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (size - 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


def resized(features: Tensor, factor: float) -> Tensor:
    return functional.interpolate(features, scale_factor=factor, mode="bilinear")


class SmallUNet(nn.Module):
    """Does little work at full size and sees far: a lumen and a large airspace differ only at their walls."""

    size_multiple = 64

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        widths, rising_widths = (16, 32, 48, 64, 96, 96), (96, 64, 48, 16)
        self.stem = convolution(inputs, widths[0], 4, 2)
        self.down = nn.ModuleList(
            nn.Sequential(convolution(wide, wider, 3, 2), convolution(wider, wider)) for wide, wider in pairwise(widths)
        )
        skips = widths[-2:0:-1]
        self.fit = nn.ModuleList(map(convolution, (widths[-1], *rising_widths), skips, [1] * len(skips)))
        self.up = nn.ModuleList(map(convolution, skips, rising_widths))
        self.head = nn.Conv2d(rising_widths[-1], classes, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        features, skips = self.stem(pixels), []
        for block in self.down:
            features = block(features)
            skips.append(features)
        for fit, block, skip in zip(self.fit, self.up, skips[-2::-1], strict=True):
            features = block(functional.interpolate(fit(features), scale_factor=2.0) + skip)
        logits: Tensor = self.head(features)
        return logits


class UNet(nn.Module):
    """The U-Net of the whole-slide MLI paper. With RGB in and one class out it has 2,161,649 parameters."""

    def __init__(
        self, inputs: int, classes: int, widths: Sequence[int] = (16, 32, 64, 128, 256), dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(self._block, (inputs, *widths), widths))
        rising = list(pairwise(widths[::-1]))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 3, 2, 1, 1) for wide, narrow in rising)
        self.up = nn.ModuleList(self._block(2 * narrow, narrow) for _, narrow in rising)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Conv2d(widths[0], classes, 1)

    @staticmethod
    def _block(inputs: int, outputs: int) -> nn.Sequential:
        return nn.Sequential(
            *(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()),
            *(nn.Conv2d(outputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        skips = [self.down[0](pixels)]
        for block in list(self.down)[1:]:
            skips.append(block(self.dropout(functional.max_pool2d(skips[-1], 2))))
        features = skips.pop()
        for grow, block in zip(self.grow, self.up, strict=True):
            features = block(self.dropout(torch.cat([grow(features), skips.pop()], 1)))
        logits: Tensor = self.head(features)
        return logits


class PublishedCompartmentNet(nn.Module):
    """The paper's U-Net as it was used: RGB at 5 µm a pixel, a tenth of a 20× scan."""

    size_multiple = 40

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.unet = UNet(3, classes, dropout=0.5)

    def forward(self, pixels: Tensor) -> Tensor:
        smoothed = functional.avg_pool2d(pixels[:, :3], 3, 1, 1)
        logits: Tensor = self.unet(resized(smoothed, 0.4))
        return logits

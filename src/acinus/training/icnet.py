"""ICNet (Zhao and others, ICNet for real-time semantic segmentation on high-resolution images, 2018), made small."""

from torch import Tensor, nn
from torch.nn import functional

from acinus.training.networks import convolution, resized

# ICNet predicts at a quarter of its input's size, which is coarser than a septum unless the input is enlarged.
ENLARGEMENT = 2.0


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(
            convolution(width, width, dilation=dilation), convolution(width, width, dilation=dilation)[:2]
        )

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.body(features))


class CascadeFusion(nn.Module):
    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse = convolution(coarse, outputs, dilation=2)[:2]
        self.fine = convolution(fine, outputs, 1)[:2]

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return functional.relu(self.coarse(resized(coarse, 2.0)) + self.fine(fine))


class ICNet(nn.Module):
    """Three branches, at full, half and quarter size: the coarser, the deeper."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.full_size = nn.Sequential(
            convolution(inputs, 16, stride=2), convolution(16, 32, stride=2), convolution(32, 64, stride=2)
        )
        self.half_size = nn.Sequential(
            convolution(inputs, 16, stride=2),
            convolution(16, 32, stride=2),
            convolution(32, 64, stride=2),
            Residual(64),
        )
        self.quarter_size = nn.Sequential(convolution(64, 96, 1), Residual(96, 2), Residual(96, 4))
        self.fuse_half, self.fuse_full = CascadeFusion(96, 64, 64), CascadeFusion(64, 64, 64)
        # A learned enlargement. Interpolation cannot place a wall within a cell of the fused features.
        self.head = nn.Sequential(convolution(64, 64), nn.Conv2d(64, classes * 16, 1), nn.PixelShuffle(4))

    def forward(self, pixels: Tensor) -> Tensor:
        half = self.half_size(pixels)
        quarter = self.quarter_size(functional.avg_pool2d(half, 2))
        quarter = quarter + quarter.mean((2, 3), keepdim=True) + functional.avg_pool2d(quarter, 7, 1, 3)
        fused = self.fuse_full(self.fuse_half(quarter, half), self.full_size(resized(pixels, ENLARGEMENT)))
        logits: Tensor = self.head(fused)
        return logits

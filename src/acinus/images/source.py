"""What a file reader provides: 8-bit pixels by level and box, and the scale that the file states."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from acinus.errors import AcinusError
from acinus.images.grid import Array, Box

MAX_PIXELS = 100_000_000_000
MAX_PIXELS_IN_MEMORY = 500_000_000
# A file that states coarser pixels holds a print resolution: 1,200 dpi is 21 µm.
COARSEST_STATED_UM = 20.0


class Scale(NamedTuple):
    """Micrometres per pixel along x and y, and who says so."""

    x: float
    y: float
    origin: str

    @property
    def mean(self) -> float:
        return float((self.x * self.y) ** 0.5)

    @property
    def is_known(self) -> bool:
        return bool(self.origin)


# For the analyses that can do without a scale. Its unit is a pixel.
UNCALIBRATED = Scale(1, 1, "")


@dataclass(frozen=True)
class Level:
    """A resolution that a source serves cheaply. `downsample` is one of its pixels in full ones (x, y)."""

    width: int
    height: int
    downsample: tuple[float, float] = (1.0, 1.0)

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)

    def reduced(self, factor: int) -> "Level":
        """Without a last, partial pixel, which would be mixed with its tile's padding."""
        width, height = max(1, self.width // factor), max(1, self.height // factor)
        return Level(width, height, (self.downsample[0] * factor, self.downsample[1] * factor))


def pyramid_level(size: tuple[int, int], full: tuple[int, int]) -> Level:
    """A stored level with its true downsample.

    Scanners shrink by a whole factor and round the size, so a ratio of 4.0002 means 4.
    """
    factor = round(full[0] / size[0])
    if factor and all(abs(whole / factor - part) <= 1 for whole, part in zip(full, size, strict=True)):
        return Level(*size, (factor, factor))
    return Level(*size, (full[0] / size[0], full[1] / size[1]))


class Source(ABC):
    """One scene of a file. `read` may be called from several threads at once."""

    format: str
    levels: list[Level]  # Full resolution first. Of two equal levels, the earlier is the cheaper.
    scale: Scale | None = None
    scenes: int = 1
    # The scanned area's corner on the whole slide, in pixels.
    origin: tuple[int, int] = (0, 0)
    # Where the middle of the glass slide lies in the image, in pixels. NDP.view counts from it.
    slide_centre: tuple[float, float] | None = None
    planes: int = 1  # Focal planes or time points. One of them is served.

    @property
    def plane(self) -> int:
        """The one that is served, from 0."""
        return self.planes // 2

    @abstractmethod
    def read(self, level: int, box: Box, grey: bool) -> Array:
        """RGB, or luminance if `grey`. The box lies within the level. Unscanned areas are white."""

    def close(self) -> None:  # noqa: B027 (most sources hold nothing open)
        """Release the file."""


class ArraySource(Source):
    format = "array"

    def __init__(self, pixels: Array) -> None:
        if pixels.ndim not in (2, 3) or pixels.size == 0 or (pixels.ndim == 3 and pixels.shape[2] > 4):
            raise AcinusError(f"An image must be height × width, or height × width × 3 (RGB), not {pixels.shape}.")
        self.pixels = to_8_bit(pixels, 255 if pixels.dtype == np.uint8 else full_scale(pixels))
        self.levels = [Level(pixels.shape[1], pixels.shape[0])]

    def read(self, level: int, box: Box, grey: bool) -> Array:
        return in_colour_mode(self.pixels[box.slices], grey)


def full_scale(sample: Array) -> float:
    """The value that stands for white. Cameras put 10, 12 or 14 bits into 16 without saying so."""
    colours = sample[..., :3] if sample.ndim == 3 else sample
    brightest = float(np.nanmax(colours))
    return 1.0 if brightest <= 1.5 else float(2 ** max(8, int(brightest).bit_length()) - 1)


def to_8_bit(pixels: Array, white: float) -> Array:
    """8-bit grey or RGB from any depth. Transparent pixels become white, like glass."""
    if pixels.dtype == np.uint16:  # Without a copy in floating point, which is six times as large.
        pixels = cv2.convertScaleAbs(pixels, alpha=255 / white).reshape(pixels.shape)
    elif pixels.dtype != np.uint8:
        pixels = np.clip(np.nan_to_num(pixels * np.float32(255 / white)) + 0.5, 0, 255).astype(np.uint8)
    if pixels.ndim == 2:
        return pixels
    channels = pixels.shape[2]
    if channels in (2, 4):
        colours, alpha = pixels[..., :-1], pixels[..., -1:]
        pixels = np.where(alpha > 0, colours, np.uint8(255))
    return pixels[..., 0] if channels <= 2 else pixels


def in_colour_mode(pixels: Array, grey: bool) -> Array:
    if (pixels.ndim == 2) == grey:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY if grey else cv2.COLOR_GRAY2RGB)


def check_size(width: int, height: int, limit: int, fix: str = "") -> None:
    if width * height > limit:
        raise AcinusError(
            f"The file claims {width:,} × {height:,} pixels in one piece, over the limit of {limit:,}. {fix}".strip()
        )

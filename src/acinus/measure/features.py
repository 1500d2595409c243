"""What describes a piece of tissue to a classifier: the published features, and a network's embedding if any."""

import math

import numpy as np

from acinus.images.grid import Array, Box
from acinus.measure.texture import published_features
from acinus.models.file import Model

TILE_PX = 224


def covering_tiles(field: Box) -> list[Box]:
    """As few tiles as cover a field, overlapping evenly. A sliver of a twentieth may be left over."""

    def starts(first: int, length: int) -> list[int]:
        count = max(1, math.ceil(length / TILE_PX - 0.05))
        spare = max(length - TILE_PX, 0)
        return [first + (spare * index // (count - 1) if count > 1 else spare // 2) for index in range(count)]

    lefts, tops = starts(field.left, field.width), starts(field.top, field.height)
    return [Box(left, top, left + TILE_PX, top + TILE_PX).clipped(field) for top in tops for left in lefts]


def as_tile(rgb: Array) -> Array:
    """What is smaller than a tile is mirrored, not stretched."""
    return np.pad(rgb, ((0, TILE_PX - rgb.shape[0]), (0, TILE_PX - rgb.shape[1]), (0, 0)), "symmetric")


def turned(pixels: Array, way: int) -> Array:
    """One of the eight ways to turn and flip a batch."""
    pixels = np.rot90(pixels, way, (1, 2))
    return np.ascontiguousarray(pixels[:, :, ::-1] if way % 8 >= 4 else pixels)


def embed(tiles: Array, network: Model) -> Array:
    return np.vstack([network.predict(tile[None]) for tile in tiles])


def tile_features(tiles: Array, network: Model) -> Array:
    """The published features come first."""
    published = published_features(tiles)
    return np.hstack([published, embed(tiles, network)]) if network.onnx else published

"""Colour and texture features of tiles. Every function takes a batch of equally sized tiles."""

import cv2
import numpy as np

from acinus.images.grid import Array
from acinus.tissue.stains import HAEMATOXYLIN_AND_EOSIN, unmix

GREY_LEVELS = 16
HISTOGRAM_BINS = 8
WAVELET_LEVELS = 4
CLASSIFIER_TEXTURES = (
    "contrast", "dissimilarity", "homogeneity", "energy", "entropy", "correlation", "maximum", "variance",
    "cluster_shade", "cluster_prominence",
)  # fmt: skip


def histograms(codes: Array, bins: int) -> Array:
    """The share of each tile's pixels that has each code."""
    flat = codes.reshape(len(codes), -1)
    counts = np.bincount((flat + bins * np.arange(len(flat))[:, None]).ravel(), minlength=bins * len(flat))
    shares: Array = counts.reshape(len(flat), bins) / flat.shape[1]
    return shares


def entropy(shares: Array) -> Array:
    bits: Array = -(shares * np.log2(np.maximum(shares, 1e-12))).sum(axis=-1)
    return bits


def co_occurrence(grey: Array, distance: int) -> dict[str, Array]:
    """Haralick's statistics of pixel pairs in four directions taken together."""
    levels, d = grey // (256 // GREY_LEVELS), distance
    pairs = (
        (levels[:, :, d:], levels[:, :, :-d]),
        (levels[:, d:], levels[:, :-d]),
        (levels[:, d:, d:], levels[:, :-d, :-d]),
        (levels[:, d:, :-d], levels[:, :-d, d:]),
    )
    counts = np.mean([histograms(a * np.uint8(GREY_LEVELS) + b, GREY_LEVELS**2) for a, b in pairs], axis=0)
    i, j = np.divmod(np.arange(GREY_LEVELS**2), GREY_LEVELS)
    p = (counts + counts[:, j * GREY_LEVELS + i]) / 2
    mean = (p @ i)[:, None]
    variance = (p * (i - mean) ** 2).sum(axis=1)
    correlation = np.divide(
        (p * (i - mean) * (j - mean)).sum(axis=1), variance, out=np.ones(len(p)), where=variance > 0
    )
    cluster = i + j - 2 * mean
    sums, margin = p @ np.eye(2 * GREY_LEVELS - 1)[i + j], entropy(p.reshape(len(p), GREY_LEVELS, -1).sum(axis=2))
    return {
        "contrast": p @ (i - j) ** 2,
        "dissimilarity": p @ np.abs(i - j),
        "homogeneity": p @ (1 / (1 + (i - j) ** 2)),
        "energy": np.sqrt((p**2).sum(axis=1)),
        "entropy": entropy(p),
        "correlation": correlation,
        "maximum": p.max(axis=1),
        "variance": variance,
        "cluster_shade": (p * cluster**3).sum(axis=1),
        "cluster_prominence": (p * cluster**4).sum(axis=1),
        "sum_average": 2 * mean[:, 0],
        "sum_variance": (p * cluster**2).sum(axis=1),
        "sum_entropy": entropy(sums),
        "information_correlation": (entropy(p) - 2 * margin) / np.maximum(margin, 1e-9),
    }


def wavelet_energies(planes: Array) -> Array:
    """For each level of a Haar transform: the log mean size of its straight and of its diagonal details."""
    smooth: Array = planes.astype(np.float32)
    energies = []
    for _ in range(WAVELET_LEVELS):
        height, width = (side // 2 * 2 for side in smooth.shape[1:])
        a, b, c, d = (smooth[:, y:height:2, x:width:2] for y in range(2) for x in range(2))
        straight = np.abs(a + b - c - d) + np.abs(a - b + c - d)
        energies += [straight.mean(axis=(1, 2)) / 4, np.abs(a - b - c + d).mean(axis=(1, 2)) / 2]
        smooth = (a + b + c + d) / 2
    return np.asarray(np.log(np.column_stack(energies) + 0.05))


def _colour_statistics(plane: Array) -> Array:
    shares, values = histograms(plane, 256), np.arange(256)
    mean, below = shares @ values, shares.cumsum(axis=1)
    # The 1st and 99th percentile stand for minimum and maximum, which one speck of dust would set.
    ranks = [(below < share).sum(axis=1) for share in (0.01, 0.5, 0.99)]
    coarse = np.sqrt(shares.reshape(len(plane), HISTOGRAM_BINS, -1).sum(axis=2))
    return np.column_stack([mean, np.sqrt(np.maximum(shares @ values**2 - mean**2, 0)), *ranks, coarse])


def _objects(mask: Array, smallest_px: int) -> list[float]:
    areas = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    areas = areas[areas >= smallest_px]
    sizes = np.log1p(np.percentile(areas, [50, 95])) if areas.size else (0, 0)
    return [np.sqrt(mask.mean()), np.sqrt(areas.size / mask.size), *sizes]


def _nuclei_and_spaces(rgb: Array, grey: Array) -> list[float]:
    haematoxylin = cv2.GaussianBlur(unmix(rgb, HAEMATOXYLIN_AND_EOSIN)[..., 0], (0, 0), 1)
    above_surroundings = haematoxylin - cv2.GaussianBlur(haematoxylin, (0, 0), 8)
    nuclei = above_surroundings > 0.25 * np.percentile(haematoxylin, 95) + 0.02
    spaces = cv2.GaussianBlur(grey, (0, 0), 1) > max(0.92 * np.percentile(grey, 99.5), 190)
    return [*_objects(nuclei, 4), *_objects(spaces, 16)]


def published_features(tiles: Array) -> Array:
    """The lesion-classification paper's kinds of feature, with nuclei and open space for its organ features."""
    grey = np.stack([cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY) for tile in tiles])
    planes = [tiles[..., channel] for channel in range(3)]
    opponent = planes[0] // 2 + (255 - planes[2]) // 2
    textures = (co_occurrence(grey, distance) for distance in (1, 3, 8))
    return np.hstack(
        [
            *map(_colour_statistics, planes),
            *(
                np.arcsinh(texture[name])[:, None] for texture in textures for name in CLASSIFIER_TEXTURES
            ),  # Some span many orders of magnitude.
            wavelet_energies(grey),
            wavelet_energies(opponent),
            [_nuclei_and_spaces(tile, own) for tile, own in zip(tiles, grey, strict=True)],
        ]
    ).astype(np.float32)

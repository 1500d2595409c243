"""The granuloma paper's features: statistics of images that are derived from ratios of the colours."""

from collections.abc import Callable, Iterable

import numpy as np

from acinus.images.grid import Array
from acinus.measure.texture import co_occurrence, entropy, histograms

Formula = Callable[[Array, Array, Array], Array]
SMALL = 0.01  # Keeps a ratio finite.
R, G, B = 0.299, 0.587, 0.114  # The weights that make grey.


def _share(top: Array, rest: Array) -> Array:
    """A ratio a / b as a / (a + b), which has the same order but fits into a byte."""
    return np.asarray(np.abs(top) / (np.abs(top) + np.abs(rest) + SMALL))


DERIVED: dict[str, Formula] = {
    "(R-B)/(B-G)": lambda r, g, b: _share(r - b, b - g),
    "(R-G)/(B-G)": lambda r, g, b: _share(r - g, b - g),
    "(R-G)/(R-B)": lambda r, g, b: _share(r - g, r - b),
    "(R'+B')/(B'+G')": lambda r, g, b: _share(R * r + B * b, B * b + G * g),
    "(R'+G')/(B'+G')": lambda r, g, b: _share(R * r + G * g, B * b + G * g),
    "(R'+G')/(R'+B')": lambda r, g, b: _share(R * r + G * g, R * r + B * b),
    # The paper's three ratios of two colours to grey are one minus these.
    "R'/grey": lambda r, g, b: _share(R * r, G * g + B * b),
    "G'/grey": lambda r, g, b: _share(G * g, R * r + B * b),
    "B'/grey": lambda r, g, b: _share(B * b, R * r + G * g),
    "R/G": lambda r, g, b: _share(r, g),
    "G/B": lambda r, g, b: _share(g, b),
    "R/B": lambda r, g, b: _share(r, b),
    "grey": lambda r, g, b: (R * r + G * g + B * b) / 255,
}
TEXTURES = (
    "contrast", "correlation", "cluster_shade", "energy", "entropy", "homogeneity", "sum_average", "sum_variance",
    "sum_entropy", "information_correlation",
)  # fmt: skip
STATISTICS = ("mean", "sd", "histogram_entropy", *TEXTURES)
FEATURE_NAMES = [f"{image} {statistic}" for image in DERIVED for statistic in STATISTICS]
STRETCH = 3  # Ratios keep near their mean, so they are stretched to use the co-occurrence matrix's levels.


def derived_features(tiles: Array, distance: int, wanted: Iterable[int] = range(len(FEATURE_NAMES))) -> Array:
    """A row for each tile. Derived images that no wanted feature needs are skipped, and their columns are 0."""
    colours = [tiles[..., channel].astype(np.float32) for channel in range(3)]
    features, formulas = np.zeros((len(tiles), len(DERIVED), len(STATISTICS)), np.float32), list(DERIVED.values())
    for index in {feature // len(STATISTICS) for feature in wanted if feature < len(FEATURE_NAMES)}:
        values = formulas[index](*colours)
        mean = values.mean(axis=(1, 2), keepdims=True)
        levels = np.clip((values - mean) * (255 * STRETCH) + 128, 0, 255).astype(np.uint8)
        textures = co_occurrence(levels, distance)
        columns = (
            mean.ravel(),
            values.std(axis=(1, 2)),
            entropy(histograms(levels, 256)),
            *(textures[name] for name in TEXTURES),
        )
        features[:, index] = np.column_stack(columns)
    return features.reshape(len(tiles), -1)

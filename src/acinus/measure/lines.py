"""Counts along one horizontal test line, by the rules of the two published protocols."""

import numpy as np

from acinus.images.grid import Array


def septa_crossed(air: Array) -> Array:
    """The middle, in pixels, of each wall that has air on both sides within the line."""
    changes = np.flatnonzero(air[1:] != air[:-1]) + 1
    changes = changes[0 if air[0] else 1 :]
    middles: Array = (changes[:-1:2] + changes[1::2]) / 2
    return middles


def transitions(air: Array, region: Array, min_gap_px: float) -> Array:
    """Places where air meets tissue within the region, each at least the gap after the last one counted."""
    counted: list[int] = []
    for place in np.flatnonzero((air[1:] != air[:-1]) & (region[1:] & region[:-1] > 0)) + 1:
        if not counted or place - counted[-1] >= min_gap_px:
            counted.append(int(place))
    return np.array(counted, float)

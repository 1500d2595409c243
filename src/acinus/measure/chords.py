"""The distribution of chord lengths, from whole chords on sparser lines in four directions."""

from collections.abc import Sequence

import cv2
import numpy as np

from acinus.images.grid import Array, Box
from acinus.measure.state import AIR, EXCLUDED

LINE_SPACING_PX = 8
SLANTS = (None, 0, 1, -1)  # Horizontal lines, then x = constant + slant × y.
LONGEST_PX = 8192
BIN_UM, BINS = 5, 200  # The last bin holds all longer chords too.
# An object that can hardly fit anywhere must not stand for a multitude.
LARGEST_WEIGHT = 10
# Where a run of pixels starts or stops along a line. `cut` marks an end that is no septum.
END = np.dtype([("line", np.int32), ("place", np.int32), ("starts", bool), ("cut", bool)])


class Runs:
    """Lengths of the runs that begin and end in a tile, and the loose ends of the others."""

    def __init__(self, ends: Array) -> None:
        first = np.flatnonzero(ends["starts"][:-1] & (ends["line"][:-1] == ends["line"][1:]))
        lengths = ends["place"][first + 1] - ends["place"][first]
        self.lengths = np.bincount(np.minimum(lengths[~(ends["cut"][first] | ends["cut"][first + 1])], LONGEST_PX))
        loose = np.ones(len(ends), bool)
        loose[first] = loose[first + 1] = False
        self.loose = ends[loose]


def _joined_lengths(parts: Sequence[Runs]) -> Array:
    loose = np.concatenate([part.loose for part in parts])
    lengths = np.zeros(LONGEST_PX + 1)
    for part in (*parts, Runs(loose[np.lexsort((loose["place"], loose["line"]))])):
        lengths[: len(part.lengths)] += part.lengths
    return lengths


def find_runs(states: Array, tile: Box) -> list[tuple[Runs, Runs]]:
    """For each direction: chords, and stretches of line within the measured region."""
    held, found = tile.grown(1), []
    for slant in SLANTS:
        if slant is None:
            start, count, reach = held.left, held.width, (held.top, held.bottom)
            to_pixel = np.array([[1, 0], [0, LINE_SPACING_PX]])
        else:
            start, count = held.top, held.height
            reach = (
                held.left - max(slant * held.top, slant * held.bottom),
                held.right - min(slant * held.top, slant * held.bottom),
            )
            to_pixel = np.array([[slant, LINE_SPACING_PX], [1, 0]])
        first_line, last_line = (edge // LINE_SPACING_PX for edge in reach)
        sampling = np.c_[to_pixel, to_pixel @ (start, first_line) - held[:2]].astype(float)
        lines = cv2.warpAffine(
            states,
            sampling,
            (count, last_line - first_line + 1),
            flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
        )
        line, place = np.divmod(np.flatnonzero(lines[:, 1:] != lines[:, :-1]), count - 1)
        before, after = lines[line, place], lines[line, place + 1]
        line, place = line + first_line, place + 1 + start
        x, y = (along * place + across * line for along, across in to_pixel)
        owned = (x >= tile.left) & (x < tile.right) & (y >= tile.top) & (y < tile.bottom)
        at_border = (before == EXCLUDED) | (after == EXCLUDED)
        chord, stretch = owned & ((before == AIR) | (after == AIR)), owned & at_border
        found.append(
            (
                Runs(_ends(line[chord], place[chord], after[chord] == AIR, at_border[chord])),
                Runs(_ends(line[stretch], place[stretch], before[stretch] == EXCLUDED, False)),
            )
        )
    return found


def _ends(line: Array, place: Array, starts: Array, cut: Array | bool) -> Array:
    ends = np.empty(len(line), END)
    ends["line"], ends["place"], ends["starts"], ends["cut"] = line, place, starts, cut
    return ends


def chord_histogram(tiles: Sequence[list[tuple[Runs, Runs]]], mpp: float) -> Array:
    """Chords in bins of BIN_UM, each weighted by the inverse of its chance of fitting (Miles-Lantuéjoul)."""
    histogram, pixels = np.zeros(BINS), np.arange(LONGEST_PX + 1)
    for direction, slant in enumerate(SLANTS):
        chords, stretches = (_joined_lengths([tile[direction][kind] for tile in tiles]) for kind in range(2))
        # A chord of n pixels and its two walls fit a stretch of s pixels in s - n - 1 places.
        count_longer, length_longer = (np.cumsum(values[::-1])[::-1] for values in (stretches, stretches * pixels))
        places = length_longer - (pixels + 1) * count_longer + stretches
        if length_longer[0]:
            step = 2**0.5 if slant else 1
            weighted = chords / step * length_longer[0] / np.maximum(places, length_longer[0] / LARGEST_WEIGHT)
            # A count of pixels stands for a range of lengths, which a bin's edge may divide.
            below = np.interp(np.arange(BINS) * BIN_UM, (pixels + 0.5) * step * mpp, np.cumsum(weighted))
            histogram += np.diff(below, append=weighted.sum())
    return histogram

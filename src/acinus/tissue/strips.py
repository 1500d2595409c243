"""Work on a whole slide's map a strip at a time, so that temporary arrays stay small and threads can share it."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from acinus.images.grid import Array
from acinus.parallel import map_in_order

STRIP_PX = 2_000_000
Found = TypeVar("Found")


def each_strip(work: Callable[..., Found], *maps: Array, reach: int, threads: int) -> Iterator[Found]:
    """`work` gets the strip's own rows as a slice, then the strip of each map with `reach` more rows on each side."""
    height, width = maps[0].shape
    rows = max(STRIP_PX // width, 6 * reach, 1)

    def on_strip(top: int) -> Found:
        first = max(top - reach, 0)
        return work(slice(top - first, top - first + rows), *(whole[first : top + rows + reach] for whole in maps))

    return map_in_order(on_strip, range(0, height, rows), threads if height > rows else 1)


def by_strips(work: Callable[..., Array], *maps: Array, reach: int = 0, threads: int = 1) -> Array:
    """`work(*maps)`, where a pixel depends only on those within `reach`."""
    out, top = None, 0
    for part in each_strip(lambda own, *strips: work(*strips)[own], *maps, reach=reach, threads=threads):
        out = np.empty(maps[0].shape, part.dtype) if out is None else out
        out[top : (top := top + len(part))] = part
    return np.asarray(out)

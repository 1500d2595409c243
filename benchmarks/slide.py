"""A full-size Aperio-style slide, paved with one simulated lobe."""

import sys
from pathlib import Path

import numpy as np
import tifffile

from acinus.images.grid import Box, shrink
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import section, with_fibrosis, with_lesions
from acinus.simulate.render import Look, render

TILE_PX = 240
LOBE_UM = (2560.0, 2048.0)


def write_slide(path: Path, analysis: str, size: Box, mpp: float) -> None:
    anatomy = section(LOBE_UM, seed=1, airways=1, vessels=2)
    if analysis == "fibrosis":
        anatomy = with_fibrosis(anatomy, 0.2, seed=1)
    elif analysis == "necrosis":
        anatomy = with_lesions(anatomy, ["necrosis"] * 10, seed=1, radii_um=(400, 500))  # A fifth of the lung.
    look = Look("sirius-red" if analysis == "fibrosis" else "h&e", jpeg_quality=None)
    lobe = render(grow_lung(anatomy, 33, seed=1), mpp, look, seed=1)
    saved_as = {"description": f"Aperio Image Library (simulated)|MPP = {mpp}", "metadata": None}
    with tifffile.TiffWriter(path, bigtiff=size.width * size.height > 2**32) as tiff:
        for factor in (1, 4, 16):
            level, (height, width) = size.coarser(factor), np.array(lobe.shape[:2]) // factor
            wrapped = np.pad(shrink(lobe, factor), ((0, TILE_PX), (0, TILE_PX), (0, 0)), "wrap")
            tiff.write(
                (wrapped[t.top % height :, t.left % width :][: t.height, : t.width] for t in level.tiles(TILE_PX)),
                shape=(level.height, level.width, 3),
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                compression="jpeg",
                compressionargs={"level": 70},
                maxworkers=2,
                **saved_as,
            )
            if factor == 1:  # The second page of such a file is its thumbnail.
                tiff.write(shrink(lobe, 16), **saved_as)


if __name__ == "__main__":
    path, analysis, width, height, mpp = sys.argv[1:]
    write_slide(Path(path), analysis, Box(0, 0, int(width), int(height)), float(mpp))

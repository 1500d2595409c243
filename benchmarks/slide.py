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
    anatomy = section(LOBE_UM, seed=1, airways=2, vessels=6)
    if analysis == "fibrosis":
        anatomy = with_fibrosis(anatomy, 0.2, seed=1)
    elif analysis == "necrosis":
        anatomy = with_lesions(anatomy, ["necrosis"] * 6, seed=1, radii_um=(300, 400))
    look = Look("sirius-red" if analysis == "fibrosis" else "h&e", jpeg_quality=None)
    lobe = render(grow_lung(anatomy, 33, seed=1), mpp, look, seed=1)
    with tifffile.TiffWriter(path, bigtiff=size.width * size.height > 2**32) as tiff:
        # tifffile takes the second page of such a file for its thumbnail.
        for factor in (1, 64, 4, 16):
            level, pattern = size.coarser(factor), shrink(lobe, factor)
            tiles = (
                pattern[
                    np.ix_(np.arange(t.top, t.bottom) % pattern.shape[0], np.arange(t.left, t.right) % pattern.shape[1])
                ]
                for t in level.tiles(TILE_PX)
            )
            tiff.write(
                tiles,
                shape=(level.height, level.width, 3),
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                compression="jpeg",
                compressionargs={"level": 70},
                description=f"Aperio Image Library (simulated)|MPP = {mpp}",
                metadata=None,
            )


if __name__ == "__main__":
    path, analysis, width, height, mpp = sys.argv[1:]
    write_slide(Path(path), analysis, Box(0, 0, int(width), int(height)), float(mpp))

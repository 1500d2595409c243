"""The settings of `acinus mli`."""

from typing import Literal

from acinus.analyses.lung import LungSettings
from acinus.settings import setting
from acinus.tissue.airspace import LARGEST_FREE_CELL_UM2, SMALLEST_AIRSPACE_UM2


class MliSettings(LungSettings):
    protocol: Literal["chords", "guideline", "ten-lines"] = setting(
        "chords", "dense test lines, or one of the two published protocols"
    )
    airspace: str = setting("auto", "how air is told from tissue", "auto|threshold|MODEL")
    shrinkage: float = setting(
        1.0,
        "length on the slide over length before processing, such as 0.8; lengths are divided by it",
        "FACTOR",
        ge=0.3,
        le=1,
    )
    smallest_airspace_um2: float = setting(
        SMALLEST_AIRSPACE_UM2, "smaller holes are capillaries, and count as tissue", "UM2", ge=0, le=2000
    )
    largest_free_cell_um2: float = setting(
        LARGEST_FREE_CELL_UM2,
        "smaller compact islands are cells or dust, and count as air",
        "UM2",
        ge=0,
        le=2000,
    )
    grid_offset_x: float = setting(0.0, "guideline: shift of the grid to the right, in steps", "SHARE", ge=0, lt=1)
    grid_offset_y: float = setting(0.0, "guideline: shift of the grid downwards, in steps", "SHARE", ge=0, lt=1)
    lines: int = setting(10, "ten-lines: how many lines", "N", ge=1, le=1000)
    min_gap_um: float = setting(
        0.0, "ten-lines: a transition closer than this to the last one is not counted", "UM", ge=0, le=50
    )
    grey_threshold: int | None = setting(
        None,
        "with --airspace threshold: brighter pixels are air (default: Otsu's, for each image)",
        "LEVEL",
        ge=1,
        le=254,
    )

"""The options that every analysis of a study shares."""

from typing import Literal

from acinus.settings import Settings, setting


class InputOptions(Settings):
    samples: str | None = setting(None, "CSV or Excel sheet with the columns image, animal and group", "SHEET")
    mpp: float | None = setting(
        None, "micrometres per pixel; the sheet beats this, and this beats the file", "UM", gt=0
    )
    annotations: str | None = setting(None, "folder of drawn regions, one file for an image, named after it", "DIR")


class StudyOptions(InputOptions):
    save_masks: bool = setting(False, "also write each mask as a TIFF")
    workers: int | None = setting(None, "cores to use (default: all)", "N", ge=1)
    read_timeout_s: float = setting(600.0, "an image fails if one read of it takes longer", "SECONDS", gt=0, le=1e6)
    test: Literal["welch", "student"] = setting("welch", "student assumes that all groups vary alike")
    correction: Literal["holm", "bonferroni"] = setting("holm", "for pairwise tests between more than two groups")
    factors: tuple[str, str] | None = setting(
        None, "two columns of the sheet, for a two-way model with interaction", "COLUMN"
    )

"""Which pixel size counts, and whether an analysis can work at it."""

import math
from collections.abc import Sequence

from acinus.analyses.base import Analysis, Flag
from acinus.errors import AcinusError
from acinus.images.image import Image
from acinus.images.source import UNCALIBRATED, Scale, Source

SAME_SCALE = 0.02
SMALLEST_SIDE_UM = 24
LARGEST_SIDE_UM = 100_000


def given_scales(in_sheet: float | None, in_option: float | None) -> list[Scale]:
    return [Scale(mpp, mpp, origin) for mpp, origin in ((in_sheet, "the sheet"), (in_option, "--mpp")) if mpp]


def calibrated(source: Source, given: Sequence[Scale], needs_scale: bool = True) -> tuple[Image, list[Flag]]:
    scales = [*given, *([source.scale] if source.scale else [])]
    if not scales and needs_scale:
        raise AcinusError(
            "The file states no pixel size (a dpi tag is not one). Give it in µm with --mpp, or in an mpp column of "
            "the sample sheet. To find it, photograph a stage micrometer."
        )
    used, flags = scales[0] if scales else UNCALIBRATED, []
    for other in scales[1:]:
        if not all(math.isclose(a, b, rel_tol=SAME_SCALE) for a, b in zip(used[:2], other[:2], strict=True)):
            message = (
                f"Measured at {used.mean:.4g} µm a pixel, from {used.origin}, but {other.origin} says {other.mean:.4g}."
            )
            flags.append(Flag("scale_conflict", message))
    if source.planes > 1:
        flags.append(Flag("one_plane", f"Only plane {source.plane + 1} of {source.planes} was measured."))
    return Image(source, used), flags


def check_scale(image: Image, analysis: Analysis) -> None:
    if analysis.mpp_range is None:
        return
    scale, (finest, coarsest) = image.scale, analysis.mpp_range
    stated, fix = (
        f"{scale.mean:.4g} µm a pixel, from {scale.origin},",
        "If that is wrong, give the true size with --mpp.",
    )
    sides = image.width * scale.x, image.height * scale.y
    if max(scale[:2]) > coarsest:
        raise AcinusError(
            f"{stated} is too coarse {analysis.too_coarse_for}. Use images of {coarsest:.2g} µm or finer. {fix}"
        )
    if min(scale[:2]) < finest:
        raise AcinusError(f"{stated} is finer than a light microscope can see. {fix}")
    if min(sides) < SMALLEST_SIDE_UM or max(sides) > LARGEST_SIDE_UM:
        size = "too small to measure" if min(sides) < SMALLEST_SIDE_UM else "larger than any slide"
        raise AcinusError(f"At {stated} the image is {sides[0]:,.0f} × {sides[1]:,.0f} µm, which is {size}. {fix}")

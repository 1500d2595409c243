"""Which of the pictures in a TIFF file are images to measure."""

from pathlib import Path

from tifffile import TiffFile

SIDE_PICTURES = ("thumbnail", "label", "macro", "overview", "label image", "macro image")


def scene_series(tiff: TiffFile) -> list[int]:
    """Each file of an OME set describes the others' images too. Only its own count, or they would count twice."""
    if not tiff.is_ome:
        return [next((index for index, series in enumerate(tiff.series) if not series.keyframe.is_reduced), 0)]
    return [
        index
        for index, series in enumerate(tiff.series)
        if series.name.lower() not in SIDE_PICTURES and series.keyframe.parent is tiff
    ] or [0]


def scene_count(path: Path) -> int:
    with TiffFile(path) as tiff:
        return len(scene_series(tiff)) if tiff.is_ome else 1

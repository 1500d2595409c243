"""Regions that users drew: finding an image's file of them, and reading it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import shapely

from acinus.errors import AcinusError
from acinus.images.geojson import read_geojson
from acinus.images.regions import CLASS_COLOURS, Region, valid_area
from acinus.images.source import Source

READERS = {".geojson": read_geojson, ".json": read_geojson}
MAX_FILE_BYTES = 200_000_000
MAX_VERTICES = 2_000_000
CLASS_NAMES = {name.casefold(): name for name in CLASS_COLOURS} | {
    "granuloma": "Lesion", "ignore*": "Ignore", "airways": "Airway", "vessels": "Vessel", "background": "Glass",
}  # fmt: skip


def read_annotations(path: Path, source: Source | None = None) -> list[Region]:
    """Larger regions first, so that painting them in order leaves a vessel on top of its lobe."""
    if path.suffix.lower() not in READERS:
        raise AcinusError(f"{path.name} is not an annotation file that Acinus reads ({', '.join(READERS)}).")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise AcinusError(f"{path.name} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB.")
        with np.errstate(invalid="ignore"):
            drawn = list(READERS[path.suffix.lower()](path.read_bytes()))
        shapes = [shape for _, shape in drawn]
        if shapely.get_num_coordinates(shapes).sum() > MAX_VERTICES:
            raise AcinusError(f"{path.name} has more than the limit of {MAX_VERTICES:,} vertices.")
        if not (np.abs(shapely.get_coordinates(shapes)) < 1e9).all():
            raise ValueError("a coordinate is not a pixel position")
        areas = [(name, valid_area(shape)) for name, shape in drawn]
    except AcinusError:
        raise
    except Exception as error:
        raise AcinusError(f"The annotations in {path.name} cannot be read ({error}). Export them again.") from error
    areas = [(" ".join(name.split()), shape) for name, shape in areas if not shape.is_empty]
    if unknown := sorted({name for name, _ in areas if name.casefold() not in CLASS_NAMES}):
        raise AcinusError(
            f"{path.name} has regions of unknown class: {', '.join(repr(name or '(none)') for name in unknown)}. "
            f"Give each one of these classes: {', '.join(CLASS_COLOURS)}."
        )
    regions = [Region(CLASS_NAMES[name.casefold()], shape) for name, shape in areas]
    return sorted(regions, key=lambda region: (region.name == "Ignore", -region.shape.area))


def spellings(image_name: str) -> set[str]:
    """The ways to refer to an image: with or without its folders and its extension."""
    name, mark, scene = image_name.casefold().rpartition("#")
    if not (mark and scene.isdigit()):
        name, mark, scene = image_name.casefold(), "", ""
    parts = PurePosixPath(name).parts
    tails = {"/".join(parts[start:]) for start in range(len(parts))}
    stems = {tail.rpartition(".")[0] for tail in tails if "." in parts[-1]}
    return {form + mark + scene for form in tails | stems | {stem.removesuffix(".ome") for stem in stems}}


def match_files(folder: Path, image_names: Sequence[str], suffixes: Sequence[str]) -> dict[str, Path]:
    """The file below `folder` that is named after each image. Images without one are left out."""
    if not folder.is_dir():
        raise AcinusError(f"{folder} is not a folder.")
    images = defaultdict(list)
    for name in image_names:
        for spelling in spellings(name):
            images[spelling].append(name)
    matches: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() not in suffixes or path.name.startswith("."):
            continue
        parts = path.relative_to(folder).with_suffix("").as_posix().casefold().split("/")
        # A file in a subfolder may belong to an image that was given without that folder.
        named = images.get("/".join(parts)) or [name for name in images.get(parts[-1], []) if "/" not in name]
        if len(named) > 1:
            raise AcinusError(f"{path.name} could belong to {named[0]} or {named[1]}. Name it after one, in full.")
        if named and matches.setdefault(named[0], path) != path:
            raise AcinusError(f"Both {matches[named[0]]} and {path} belong to {named[0]}. Keep one.")
    if not matches:
        example = PurePosixPath(image_names[0]).stem + suffixes[0]
        raise AcinusError(f"No file in {folder} is named after an image, like {example}.")
    return matches

"""Regions that users drew: finding an image's file of them, and reading it."""

import re
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path, PurePosixPath

import numpy as np
import shapely
from defusedxml import ElementTree

from acinus.errors import AcinusError
from acinus.images.drawn import UnusableError, check_bytes, check_vertices, enclosed
from acinus.images.files import RESULTS_MARKER, ImageFile, open_source
from acinus.images.geojson import read_geojson
from acinus.images.imagej import read_roi, read_roi_set, rois_in
from acinus.images.layers_xml import read_layers
from acinus.images.ndpa import read_ndpa
from acinus.images.regions import CLASS_COLOURS, Region, Shape
from acinus.images.source import Source

READERS = {
    ".geojson": read_geojson, ".json": read_geojson, ".xml": read_layers, ".annotations": read_layers,
    ".ndpa": read_ndpa, ".roi": read_roi, ".zip": read_roi_set,
}  # fmt: skip
PLACED_BY_THE_SLIDE = (".xml", ".annotations", ".ndpa")
CLASS_NAMES = {name.casefold(): name for name in CLASS_COLOURS} | {
    "granuloma": "Lesion", "ignore*": "Ignore", "airways": "Airway", "vessels": "Vessel", "background": "Glass",
}  # fmt: skip
# The ROI Manager numbers names that repeat.
NUMBERING = re.compile(r"[-_ ]?\d{1,6}(-\d{1,6})?$")
# ImageJ names a lone selection after its file, so the file's name has to carry the class.
NAME_ENDINGS = {
    ".roi": re.compile(rf"[-_. ]({'|'.join(map(re.escape, CLASS_NAMES))})$"),
    ".zip": re.compile(r"[-_. ](roiset|rois)$"),
}
LISTED_NAMES = 10


def read_annotations(path: Path, source: Source | None = None) -> list[Region]:
    """Larger regions first, so that painting them in order leaves a vessel on top of its lobe.

    NDP.view's regions, and HALO's on a slide with a bounds offset, can only be placed with the image's `source`.
    """
    if source is None and path.suffix.lower() == ".ndpa":
        raise AcinusError(f"{path.name} can only be read together with its slide.")
    return sorted(_regions(path, source), key=lambda region: (region.name == "Ignore", -region.shape.area))


def read_annotations_on(path: Path, file: ImageFile) -> list[Region]:
    """For a caller that doesn't hold the image open."""
    if path.suffix.lower() not in PLACED_BY_THE_SLIDE:
        return read_annotations(path)
    with closing(open_source(file.path, file.scene)) as source:
        return read_annotations(path, source)


def drawn_classes(path: Path) -> set[str]:
    """Reads and checks the whole file, without its image."""
    return {region.name for region in _regions(path, None)}


def _regions(path: Path, source: Source | None) -> list[Region]:
    areas = _areas(path, source)
    if unknown := sorted({name for name, _ in areas if not _class_of(name)}):
        names = ", ".join(repr(name or "(none)") for name in unknown[:LISTED_NAMES])
        hint = " Put it at the end of the file's name, like lobe1.Airway.roi." if path.suffix.lower() == ".roi" else ""
        raise AcinusError(
            f"{path.name} has regions of unknown class: {names}{' and more' * (len(unknown) > LISTED_NAMES)}. "
            f"Give each one of these classes: {', '.join(CLASS_COLOURS)}.{hint}"
        )
    return [Region(_class_of(name), shape) for name, shape in areas]


def _class_of(name: str) -> str:
    return CLASS_NAMES.get(NUMBERING.sub("", name.casefold()), "")


def _areas(path: Path, source: Source | None) -> list[tuple[str, Shape]]:
    suffix = path.suffix.lower()
    if suffix not in READERS:
        raise AcinusError(f"{path.name} is not an annotation file that Acinus reads ({', '.join(READERS)}).")
    in_file_name = NAME_ENDINGS[suffix].search(path.stem.casefold()) if suffix == ".roi" else None
    shapes, vertices = [], 0
    try:
        check_bytes(path.stat().st_size)
        with np.errstate(invalid="ignore", over="ignore"):
            for written, shape in READERS[suffix](path.read_bytes(), source):
                name, count = " ".join(written.split()), int(shapely.get_num_coordinates(shape))
                name = in_file_name[1] if in_file_name else name
                vertices += count
                check_vertices(vertices)
                if shape.geom_type == "LineString" and count > 2 and _class_of(name):
                    raise UnusableError(f"has an open line of the class {name}. Close it, or delete it.")
                shapes.append((name, shape))
            areas = [(name, enclosed(shape)) for name, shape in shapes]
    except UnusableError as error:
        raise AcinusError(f"{path.name} {error}") from error
    except Exception as error:
        raise AcinusError(f"The annotations in {path.name} cannot be read ({error}). Export them again.") from error
    return [(name, shape) for name, shape in areas if not shape.is_empty]


def is_unrelated(path: Path) -> bool:
    """A camera's XML or an archive of something else. A damaged file may be annotations, so it has to be reported."""
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                return not rois_in(archive)
        if path.suffix.lower() == ".xml":
            with path.open("rb") as file:
                _, root = next(ElementTree.iterparse(file, ["start"]))
            return "annotation" not in root.tag.casefold()
    except Exception:
        return False
    return False


def _folded(name: str) -> str:
    """macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name).casefold()


def spellings(image_name: str) -> set[str]:
    """The ways to refer to an image: with or without its folders and its extension."""
    name, mark, scene = _folded(image_name).rpartition("#")
    if not (mark and scene.isdigit()):
        name, mark, scene = _folded(image_name), "", ""
    parts = PurePosixPath(name).parts
    tails = {"/".join(parts[start:]) for start in range(len(parts))}
    stems = {tail.rpartition(".")[0] for tail in tails if "." in parts[-1]}
    return {form + mark + scene for form in tails | stems | {stem.removesuffix(".ome") for stem in stems}}


def annotation_files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """Without results folders further down, whose regions nobody drew."""
    paths = sorted(folder.rglob("*"))
    results = {path.parent for path in paths if path.name == RESULTS_MARKER} - {folder}
    named = (path for path in paths if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return [path for path in named if results.isdisjoint(path.parents) and not path.is_dir() and not is_unrelated(path)]


def match_files(folder: Path, image_names: Sequence[str], suffixes: Sequence[str]) -> dict[str, Path]:
    """The file below `folder` that is named after each image. Images without one are left out."""
    if not folder.is_dir():
        raise AcinusError(f"{folder} is not a folder.")
    images = defaultdict(list)
    for name in image_names:
        for spelling in spellings(name):
            images[spelling].append(name)
    matches: dict[str, Path] = {}
    for path in annotation_files(folder, suffixes):
        suffix = path.suffix.lower()
        stem = _folded(path.relative_to(folder).with_suffix("").as_posix())
        named = _images_named(stem, images)
        if not named and suffix in NAME_ENDINGS:
            named = _images_named(NAME_ENDINGS[suffix].sub("", stem), images)
        if not named and (scenes := _images_named(f"{stem}#1", images)):
            raise AcinusError(
                f"{path.name} is named after a file with several scenes. Name it after one, like {scenes[0]}{suffix}."
            )
        if len(named) > 1:
            raise AcinusError(f"{path.name} could belong to {named[0]} or {named[1]}. Name it after one, in full.")
        if named and matches.setdefault(named[0], path) != path:
            raise AcinusError(f"Both {matches[named[0]]} and {path} belong to {named[0]}. Keep one.")
    if not matches:
        example = PurePosixPath(image_names[0]).stem + suffixes[0]
        raise AcinusError(f"No file in {folder} is named after an image, like {example}.")
    return matches


def _images_named(stem: str, images: dict[str, list[str]]) -> list[str]:
    # A file in a subfolder may belong to an image that was given without that folder.
    return images.get(stem) or [name for name in images.get(stem.rpartition("/")[2], []) if "/" not in name]

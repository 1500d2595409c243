"""Any file of drawn regions, as regions of known classes."""

import re
from contextlib import closing
from pathlib import Path

import numpy as np
import shapely

from acinus.errors import AcinusError
from acinus.images.annotations.geojson import read_geojson
from acinus.images.annotations.imagej import read_roi, read_roi_set
from acinus.images.annotations.layers_xml import read_layers
from acinus.images.annotations.ndpa import read_ndpa
from acinus.images.annotations.shapes import UnusableError, check_bytes, check_vertices, enclosed
from acinus.images.files import ImageFile
from acinus.images.opening import open_source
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

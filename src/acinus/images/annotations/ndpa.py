"""NDP.view annotations, which are in nanometres from the middle of the glass slide."""

from xml.etree.ElementTree import Element

import numpy as np
import shapely

from acinus.images.annotations import shapes
from acinus.images.annotations.shapes import Drawn, UnusableError
from acinus.images.grid import Array
from acinus.images.source import Source

WITHOUT_AREA = ("pin", "pointer", "linearmeasure", "linearrow")


def read_ndpa(data: bytes, source: Source | None) -> Drawn:
    """Without a source the shapes are in micrometres, and not placed."""
    root = shapes.parse_xml(data, elements_a_vertex=3)
    if root.tag != "annotations":
        raise UnusableError("is not from NDP.view.")
    pixel_nm, centre = np.full(2, 1000.0), (0.0, 0.0)
    if source:
        if not (source.scale and source.slide_centre):
            raise UnusableError("can only be placed on the Hamamatsu slide that it was drawn on. Use that file.")
        pixel_nm, centre = 1000 * np.array(source.scale[:2]), source.slide_centre
    for view in root.findall("ndpviewstate"):
        if (unit := view.findtext("coordformat", "nanometers").strip()) != "nanometers":
            raise UnusableError(f"has its coordinates in {unit!r}, and not in nanometres.")
        for annotation in view.findall("annotation"):
            if annotation.get("type") not in WITHOUT_AREA:
                shape = _shape(annotation)
                yield view.findtext("title", ""), shapely.transform(shape, lambda points: points / pixel_nm + centre)


def _shape(annotation: Element) -> shapely.Geometry:
    kind = annotation.get("type")
    if kind == "circle":
        radius = shapes.number(annotation.findtext("radius"))
        return shapes.ellipse(_point(annotation) + np.array([[-radius], [radius]]))
    if kind != "freehand":
        raise UnusableError(f"has a region of the unknown type {kind!r}. Draw it freehand.")
    points = np.array([_point(point) for point in annotation.iter("point")])  # Rectangles are stored so too.
    return shapes.line(points) if annotation.findtext("closed", "1").strip() == "0" else shapes.polygon(points)


def _point(element: Element) -> Array:
    return np.array([shapes.number(element.findtext(axis)) for axis in "xy"])

"""ImageScope and HALO annotations. Both are layers of regions in XML, with holes as negative regions."""

import math
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from acinus.images.annotations import shapes
from acinus.images.annotations.shapes import Drawn, UnusableError
from acinus.images.regions import Shape
from acinus.images.source import COARSEST_STATED_UM, Source

# ImageScope numbers its kinds of region, and HALO names them.
POLYGONS, RECTANGLES, ELLIPSES = ("0", "Polygon"), ("1", "Rectangle"), ("2", "Ellipse")
WITHOUT_AREA = ("3", "4", "5", "Ruler", "Pin")  # Arrows, rulers and counted points.
RESULTS_LAYER = "3"  # An ImageScope analysis copies the regions that it ran on.
HALO_TILE_PX = 256


def read_layers(data: bytes, source: Source | None) -> Drawn:
    root = shapes.parse_xml(data, elements_a_vertex=1)
    if root.tag != "Annotations":
        raise UnusableError("is not from ImageScope or HALO. Export the regions as GeoJSON, for example with QuPath.")
    _check_scale(root, source)
    shift = np.zeros(2)
    if source and root.find(".//V") is not None:
        # HALO counts from the corner of the tile in which the scanned area starts.
        shift = -np.mod(source.origin, HALO_TILE_PX).astype(float)
    shapes.check_vertices(shapes.ELLIPSE_VERTICES * sum(one.get("Type") in ELLIPSES for one in root.iter("Region")))
    for layer in root.findall("Annotation"):
        if layer.get("Type") != RESULTS_LAYER:
            for name, shape in _layer(layer):
                yield name, shapely.transform(shape, lambda points: points + shift)


def _check_scale(root: Element, source: Source | None) -> None:
    stated = shapes.number(root.get("MicronsPerPixel") or "0")
    own = source.scale.mean if source and source.scale else stated
    if 0 < stated < COARSEST_STATED_UM and not math.isclose(stated, own, rel_tol=0.02):
        raise UnusableError(
            f"was drawn at {stated:.4g} µm a pixel, but its image has {own:.4g}. Use the image that it was drawn on."
        )


def _layer(layer: Element) -> Drawn:
    layer_name, areas, holes = _layer_name(layer), [], []
    for region in layer.iter("Region"):
        shape, text = _shape(region), region.get("Text", "")
        name = text if any(map(str.isalpha, text)) else layer_name
        if shape.geom_type != "Polygon":
            yield name, shape
        elif region.get("NegativeROA", "0").casefold() in ("1", "true"):
            holes.append(shapes.enclosed(shape))
        else:
            areas.append((name, shapes.enclosed(shape)))
    tree, unused = shapely.STRtree(holes), set(range(len(holes)))
    for name, area in areas:
        # A region that lies within a hole is an island.
        cutting = [index for index in tree.query(area, "intersects") if not holes[index].covers(area)]
        unused.difference_update(cutting)
        yield name, area.difference(shapely.union_all([holes[index] for index in cutting])) if cutting else area
    for index in sorted(unused):  # To both programs, a negative region is never to be analysed.
        yield "Ignore", holes[index]


def _layer_name(layer: Element) -> str:
    """Older versions of ImageScope keep it in an attribute."""
    attributes = (one.get(key) for one in layer.findall("Attributes/Attribute") for key in ("Value", "Name"))
    return next((name for name in (layer.get("Name"), *attributes) if name and name != "Description"), "")


def _shape(region: Element) -> Shape:
    kind = region.get("Type", "Polygon")
    points = np.array([[shapes.number(vertex.get(axis)) for axis in "XY"] for vertex in region.findall("Vertices/*")])
    if kind in WITHOUT_AREA or not len(points):
        return shapely.Point()
    if kind in ELLIPSES and len(points) <= 4:
        return shapes.ellipse(points)
    if kind in RECTANGLES and len(points) == 2:
        return shapes.rectangle(points)
    if kind not in (*POLYGONS, *RECTANGLES, *ELLIPSES):
        raise UnusableError(f"has a region of the unknown type {kind!r}. Draw it as a polygon.")
    is_open = region.get("HasEndcaps") == "1" and (points[0] != points[-1]).any()
    return shapes.line(points) if is_open else shapes.polygon(points)

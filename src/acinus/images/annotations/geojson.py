"""Regions as the GeoJSON that QuPath reads and writes."""

import json
from collections.abc import Sequence
from typing import Any

import shapely
from shapely.geometry import shape as shape_from

from acinus.images.annotations.shapes import Drawn, UnusableError, check_vertices
from acinus.images.regions import CLASS_COLOURS, Region
from acinus.images.source import Source

# Before version 0.3, QuPath put an object's type in its id.
OLD_DETECTIONS = ("PathCellObject", "PathDetectionObject", "PathTileObject", "TMACoreObject", "PathRootObject")


def read_geojson(data: bytes, source: Source | None) -> Drawn:
    # Parsed, a file takes many times its size, so its vertices and other values are counted first.
    check_vertices(max(data.count(b"["), data.count(b"{"), data.count(b",") // 4))
    document = json.loads(data)
    features = document if isinstance(document, list) else document.get("features", [document])
    annotations = [feature for feature in features if _is_annotation(feature)]
    if features and not annotations:
        raise UnusableError("holds only detections, such as cells. Export the annotations from QuPath.")
    for feature in annotations:
        yield _class_name(feature.get("properties") or {}), shape_from(feature.get("geometry") or feature)


def _is_annotation(feature: dict[str, Any]) -> bool:
    properties = feature.get("properties") or {}
    kind = properties.get("objectType") or properties.get("object_type") or "annotation"
    return kind == "annotation" and feature.get("id") not in OLD_DETECTIONS


def _class_name(properties: dict[str, Any]) -> str:
    classification = properties.get("classification")
    if isinstance(classification, dict):
        classification = classification.get("name") or ": ".join(classification.get("names", []))
    return str(classification or properties.get("name") or "")


def write_geojson(regions: Sequence[Region]) -> bytes:
    features = []
    for region in regions:
        classification = {"name": region.name, "color": region.colour or CLASS_COLOURS[region.name]}
        properties = json.dumps({"objectType": "annotation", "classification": classification})
        features.append(f'{{"type":"Feature","properties":{properties},"geometry":{shapely.to_geojson(region.shape)}}}')
    return ('{"type":"FeatureCollection","features":[\n' + ",\n".join(features) + "\n]}\n").encode()

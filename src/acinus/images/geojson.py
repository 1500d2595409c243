"""Regions as the GeoJSON that QuPath reads and writes."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import shapely
from shapely.geometry import shape as shape_from

from acinus.images.regions import CLASS_COLOURS, Region, Shape


def read_geojson(data: bytes) -> Iterator[tuple[str, Shape]]:
    """The class name, as written, and geometry of each drawn object."""
    document = json.loads(data)
    features = document if isinstance(document, list) else document.get("features", [document])
    for feature in features:
        properties = feature.get("properties") or {}
        if properties.get("objectType", "annotation") == "annotation":  # Not cells that QuPath detected.
            yield _class_name(properties), shape_from(feature.get("geometry") or feature)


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

"""ImageJ selections: one in a .roi file, or the ROI Manager's set in a .zip."""

import io
import logging
import math
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import numpy as np
import shapely

from acinus.images.annotations import shapes
from acinus.images.annotations.shapes import Drawn, UnusableError
from acinus.images.grid import Array
from acinus.images.regions import Shape
from acinus.images.source import Source

if TYPE_CHECKING:
    from roifile import ImagejRoi

# A composite selection is a Java path: each step is a code, then this many points.
MOVE, CLOSE = 0, 4
POINTS_IN_STEP = {MOVE: 1, 1: 1, 2: 2, 3: 3, CLOSE: 0}
CURVE_POINTS = 16

logging.getLogger("roifile").addHandler(logging.NullHandler())


def read_roi(data: bytes, source: Source | None) -> Drawn:
    from roifile import ImagejRoi

    roi = ImagejRoi.frombytes(data)
    yield roi.name, _shape(roi)


def read_roi_set(data: bytes, source: Source | None) -> Drawn:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = rois_in(archive)
        if not members:
            raise UnusableError("holds no ImageJ selections. Save them with the ROI Manager (More > Save).")
        shapes.check_bytes(sum(member.file_size for member in members))
        for member in members:
            with archive.open(member) as file:  # Never more than it claims to hold.
                for name, shape in read_roi(file.read(member.file_size), source):
                    yield name or PurePosixPath(member.filename).stem, shape


def rois_in(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    paths = ((member, PurePosixPath(member.filename)) for member in archive.infolist())
    return [member for member, path in paths if path.suffix.lower() == ".roi" and not path.name.startswith(".")]


def _shape(roi: "ImagejRoi") -> Shape:
    shapes.check_vertices(max(roi.n_coordinates, roi.shape_roi_size // 3))
    kind = roi.roitype.name
    if roi.multi_coordinates is not None:  # Its type says rectangle.
        return _odd_overlaps([shapes.enclosed(shapes.polygon(ring)) for ring in _rings(roi.multi_coordinates.tolist())])
    if kind in ("POINT", "LINE", "ANGLE") or roi.subtype.name in ("TEXT", "IMAGE"):
        return shapely.Point()
    if kind in ("RECT", "OVAL"):
        corners = np.array([[roi.left, roi.top], [roi.right, roi.bottom]], float)
        if roi.subpixelrect:
            corners = np.cumsum([[roi.xd, roi.yd], [roi.widthd, roi.heightd]], axis=0)
        return shapes.ellipse(corners) if kind == "OVAL" else _rounded(corners, roi.rounded_rect_arc_size)
    points = np.asarray(roi.coordinates(), float)
    if kind in ("POLYLINE", "FREELINE"):
        return shapes.line(points)
    if kind not in ("POLYGON", "FREEHAND", "TRACED"):
        raise UnusableError("has a selection of an unknown type. Draw it as a polygon.")
    return shapes.polygon(_spline(points) if roi.options & type(roi.options).SPLINE_FIT and len(points) > 2 else points)


def _rounded(corners: Array, corner_width: int) -> Shape:
    radius = min(corner_width, *np.ptp(corners, axis=0)) / 2
    if not radius > 0:
        return shapes.rectangle(corners)
    return shapes.rectangle(corners + np.array([[radius], [-radius]])).convex_hull.buffer(radius)


def _spline(points: Array) -> Array:
    """Only the handles of a smoothed polygon are stored."""
    from scipy.interpolate import CubicSpline

    shapes.check_vertices(CURVE_POINTS * len(points))
    loop = np.vstack([points, points[:1]])
    along = np.r_[0, np.cumsum(np.maximum(np.hypot(*np.diff(loop, axis=0).T) ** 0.5, 1e-3))]
    places = np.linspace(0, along[-1], CURVE_POINTS * len(points), endpoint=False)
    return np.asarray(CubicSpline(along, loop, bc_type="periodic")(places))


def _rings(path: list[float]) -> Iterator[Array]:
    ring: list[list[float]] = []
    at = vertices = 0
    while at < len(path):
        step = int(path[at])
        points = [path[at + 1 + 2 * n : at + 3 + 2 * n] for n in range(POINTS_IN_STEP[step])]
        at += 1 + 2 * len(points)
        if step == MOVE:
            yield np.array(ring)
            ring = []
        added = _bezier([ring[-1], *points]) if len(points) > 1 else points
        ring += added
        vertices += len(added)
        shapes.check_vertices(vertices)
    yield np.array(ring)


def _bezier(handles: list[list[float]]) -> list[list[float]]:
    degree, t = len(handles) - 1, np.linspace(0, 1, CURVE_POINTS + 1)[1:]
    weights = np.array([math.comb(degree, n) * t**n * (1 - t) ** (degree - n) for n in range(degree + 1)])
    points: list[list[float]] = (weights.T @ handles).tolist()
    return points


def _odd_overlaps(areas: list[Shape]) -> Shape:
    """A ring within another is a hole. By halves, so that thousands of rings stay quick."""
    if len(areas) == 1:
        return areas[0]
    half = len(areas) // 2
    return _odd_overlaps(areas[:half]).symmetric_difference(_odd_overlaps(areas[half:]))

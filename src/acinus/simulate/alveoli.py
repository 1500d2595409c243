"""Airspaces as polygons, so that every measure has an exact true value."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay

from acinus.images.grid import Array
from acinus.images.regions import Shape
from acinus.simulate.anatomy import Anatomy


@dataclass(frozen=True)
class Truth:
    lm_um: float
    lm_with_walls_um: float
    air_fraction: float
    septal_thickness_um: float
    d0_um: float
    d1_um: float
    d2_um: float


@dataclass(frozen=True)
class Lung:
    anatomy: Anatomy
    airspaces: Array  # Polygons. In a field, they go on beyond the frame.

    @cached_property
    def truth(self) -> Truth:
        frame = self.anatomy.frame
        air = float(shapely.area(shapely.intersection(self.airspaces, frame)).sum())
        boundary = shapely.length(shapely.intersection(shapely.boundary(self.airspaces), frame)).sum()
        parenchyma = self.anatomy.parenchyma.intersection(frame).area
        inside = self.airspaces[shapely.contains(frame, shapely.centroid(self.airspaces))]
        diameters = 2 * np.sqrt(shapely.area(inside) / np.pi)
        d0, d1, d2 = (float(np.average(diameters, weights=diameters**n)) if inside.size else np.nan for n in range(3))
        # Cauchy's formula: the mean chord over all directions is pi times area over boundary length.
        per_area = np.pi / float(boundary)
        return Truth(
            air * per_area,
            parenchyma * per_area,
            air / parenchyma,
            (parenchyma - air) * per_area / 2,
            d0,
            d1,
            d2,
        )


def grow_lung(
    anatomy: Anatomy,
    lm_um: float,
    seed: int,
    septum_um: float = 3.0,
    torn: float = 0.15,
    corner_um: float = 4.0,
) -> Lung:
    """Fill the parenchyma with airspaces of about `lm_um`. A share `torn` of the walls are gone or stumps."""
    rng = np.random.default_rng(seed)
    spacing = (lm_um + septum_um) * (1 - 0.9 * torn) * 1.22
    centres = _scattered(rng, anatomy.size_um, spacing)
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(centres), ordered=True))
    rooms, stumps = _tear_walls(rng, centres, cells, torn)
    wavelengths = np.repeat([spacing / 2.2, min(spacing / 3, 14)], 6)
    waves = (
        rng.normal(0, 1, (2, 12)) / wavelengths,
        rng.uniform(0, 7, 12),
        rng.normal(0, 0.06, (12, 2)) * wavelengths[:, None],
    )

    def crinkled(shapes: Array) -> Array:
        bent: Array = shapely.transform(
            shapely.segmentize(shapes, min(spacing / 5, 10)),
            lambda xy: xy + np.sin(xy @ waves[0] + waves[1]) @ waves[2],
        )
        return bent

    rooms = shapely.buffer(crinkled(rooms), 0)
    # The outermost cells are unbounded, so only those near the frame count.
    near = shapely.intersects(rooms, anatomy.frame)
    rooms, stumps, parenchyma = rooms[near], crinkled(stumps[near]), anatomy.parenchyma
    shapely.prepare(parenchyma)
    cut = ~shapely.contains_properly(parenchyma, rooms)
    rooms[cut] = shapely.intersection(rooms[cut], parenchyma)
    inset = septum_um / 2 + corner_um
    cores = shapely.difference(shapely.buffer(rooms, -inset, quad_segs=4), shapely.buffer(stumps, inset, quad_segs=4))
    # Parts that grow back into each other are one airspace.
    airspaces = shapely.get_parts(shapely.buffer(cores, corner_um, quad_segs=4))
    return Lung(anatomy, airspaces[shapely.area(airspaces) > 0])


def _scattered(rng: np.random.Generator, size_um: tuple[float, float], spacing: float) -> Array:
    """A shaken honeycomb, turned at random, that reaches well beyond the frame."""
    reach = int(np.hypot(*size_um) / spacing) + 12
    column, row = np.mgrid[-reach:reach, -reach:reach].reshape(2, -1)
    points = (column + row % 2 / 2 + 1j * row * 3**0.5 / 2) * np.exp(1j * rng.uniform(0, 7)) * spacing
    centres = np.c_[points.real, points.imag] + rng.normal(0, 0.17 * spacing, (len(points), 2))
    kept: Array = centres[((centres > -6 * spacing) & (centres < np.add(size_um, 6 * spacing))).all(axis=1)]
    return kept


def _tear_walls(rng: np.random.Generator, centres: Array, cells: Array, torn: float) -> tuple[Array, Array]:
    """Join neighbouring cells. Returns the joined rooms, and the stumps of the walls within each."""
    triangles = Delaunay(centres).simplices
    pairs = np.unique(np.sort(np.r_[triangles[:, :2], triangles[:, 1:], triangles[:, ::2]]), axis=0)
    pairs = pairs[rng.uniform(size=len(pairs)) < torn]
    walls = shapely.intersection(cells[pairs[:, 0]], cells[pairs[:, 1]])
    is_wall = shapely.length(walls) > 0
    pairs, walls = pairs[is_wall], walls[is_wall]
    graph = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(cells), len(cells)))
    count, room_of = connected_components(graph, directed=False)
    rooms, stumps = np.empty(count, object), np.full(count, shapely.MultiLineString(), object)
    rooms[room_of] = cells
    for room in np.unique(room_of[pairs[:, 0]]):
        rooms[room] = shapely.union_all(cells[room_of == room])
        kept: list[Shape] = []
        for wall in walls[room_of[pairs[:, 0]] == room]:
            root, tip = rng.permutation(shapely.get_coordinates(wall)[[0, -1]])
            if rooms[room].boundary.distance(shapely.Point(root)) < 1e-6:
                kept.append([root, root + (tip - root) * rng.uniform(0.1, 0.5)])
        stumps[room] = shapely.MultiLineString(kept)
    return rooms, stumps

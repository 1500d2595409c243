"""The large shapes of a simulated section, in micrometres: lobe, airways, vessels and solid patches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from shapely import affinity

from acinus.images.regions import Shape
from acinus.tissue.classes import Compartment


@dataclass(frozen=True)
class Structure:
    compartment: Compartment
    outline: Shape
    kind: str = ""  # What a solid patch is made of, if not just cells.


@dataclass(frozen=True)
class Anatomy:
    size_um: tuple[float, float]
    lobe: Shape
    structures: tuple[Structure, ...] = ()  # Later ones lie on top.

    @property
    def frame(self) -> Shape:
        return shapely.box(0, 0, *self.size_um)

    def of(self, compartment: Compartment, kind: str = "") -> list[Shape]:
        return [one.outline for one in self.structures if (one.compartment, one.kind) == (compartment, kind)]

    @property
    def parenchyma(self) -> Shape:
        return self.lobe.difference(shapely.union_all([structure.outline for structure in self.structures]))


def blob(rng: np.random.Generator, centre: Shape, radius: float, stretch: float = 1, rough: float = 0.12) -> Shape:
    """A rounded, irregular shape around a point."""
    angle = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    wobble = sum(rng.normal(0, rough / order) * np.cos(order * angle + rng.uniform(0, 7)) for order in range(2, 7))
    reach = radius * np.exp(wobble)
    outline = shapely.Polygon(np.c_[reach * np.cos(angle) * stretch, reach * np.sin(angle)])
    return affinity.translate(affinity.rotate(outline, rng.uniform(0, 180)), centre.x, centre.y)


def _placed(
    anatomy: Anatomy, rng: np.random.Generator, radius: float, stretch: float, rough: float
) -> tuple[Shape, float]:
    """A blob where there is room, and its radius. It shrinks until it fits."""
    while True:
        shape = blob(rng, shapely.Point(rng.uniform(0, anatomy.size_um)), radius, stretch, rough)
        room = shape.buffer(0.5 * radius + 40)
        if radius < 1 or (
            anatomy.lobe.contains(room) and not any(room.intersects(one.outline) for one in anatomy.structures)
        ):
            return shape, radius
        radius *= 0.99


def field(size_um: tuple[float, float]) -> Anatomy:
    """A camera field of nothing but parenchyma."""
    return Anatomy(size_um, shapely.box(0, 0, *size_um).buffer(2000))


def section(
    size_um: tuple[float, float], seed: int, airways: int = 0, vessels: int = 0, solid_patches: int = 0
) -> Anatomy:
    """A whole lobe on glass. Each airway has an artery in a cuff beside it."""
    rng = np.random.default_rng(seed)
    outline = blob(rng, shapely.Point(0, 0), 1, rough=0.2)
    low, high = np.reshape(outline.bounds, (2, 2))
    lobe = shapely.transform(outline, lambda xy: (0.05 + 0.9 * (xy - low) / (high - low)) * size_um)
    largest = min(size_um) / 9
    structures: list[Structure] = []

    def placed(radius: float, stretch: float, rough: float) -> tuple[Shape, float]:
        return _placed(Anatomy(size_um, lobe, tuple(structures)), rng, radius, stretch, rough)

    for _ in range(solid_patches):
        structures.append(Structure(Compartment.CONSOLIDATION, placed(rng.uniform(0.6, 1) * largest, 1, 0.3)[0]))
    for _ in range(airways):
        airway, radius = placed(min(rng.lognormal(np.log(90), 0.5) + 15, largest), rng.uniform(1, 2), 0.25)
        artery_radius = 12 + radius * rng.uniform(0.15, 0.45)
        beside = airway.buffer(artery_radius * 1.4).exterior.interpolate(rng.uniform(), normalized=True)
        artery = blob(rng, beside, artery_radius, rng.uniform(1, 1.4))
        cuff = artery.buffer(artery_radius * rng.uniform(0.3, 1)).union(airway.buffer(rng.uniform(0, 8)))
        structures += [
            Structure(Compartment.OTHER, cuff.buffer(25).buffer(-25)),
            Structure(Compartment.VESSEL, artery),
            Structure(Compartment.AIRWAY, airway),
        ]
    for _ in range(vessels):
        radius = min(rng.lognormal(np.log(28), 0.6) + 10, largest)
        structures.append(Structure(Compartment.VESSEL, placed(radius, rng.uniform(1, 3.5), 0.12)[0]))
    return Anatomy(size_um, lobe, tuple(structures))


def with_fibrosis(anatomy: Anatomy, share: float, seed: int) -> Anatomy:
    """Patchy scars over about a share of the parenchyma."""
    rng, parenchyma, scars = (
        np.random.default_rng(seed),
        anatomy.parenchyma.intersection(anatomy.frame),
        shapely.Polygon(),
    )
    while (missing := share * parenchyma.area - scars.area) > 0.002 * parenchyma.area:
        radius = np.clip(np.sqrt(missing / np.pi), 45, rng.uniform(70, 220))
        patch = blob(rng, shapely.Point(rng.uniform(0, anatomy.size_um)), radius, rng.uniform(1, 1.5), 0.3)
        scars = scars.union(patch.intersection(parenchyma))
    scarred = Structure(Compartment.CONSOLIDATION, scars, "fibrosis")
    return replace(anatomy, structures=(scarred, *anatomy.structures)) if share else anatomy


def with_lesions(
    anatomy: Anatomy, kinds: Sequence[str], seed: int, radii_um: tuple[float, float] = (170, 330)
) -> Anatomy:
    """Solid lesions that don't touch. A `necrosis` lies in a granuloma, within a rim of debris.

    The other kinds are a `granuloma` without one, and the look-alikes `muscle`, `scar`, `oedema` and `blood`.
    """
    rng, added = np.random.default_rng(seed), list[Structure]()
    for kind in kinds:
        outline, radius = _placed(
            replace(anatomy, structures=(*added, *anatomy.structures)),
            rng,
            rng.uniform(*radii_um),
            rng.uniform(1, 1.3),
            0.2,
        )
        layers = {kind: outline}
        if kind == "necrosis":
            centre = outline.buffer(-radius * rng.uniform(0.35, 0.5))
            layers = {"granuloma": outline, "debris": centre.buffer(rng.uniform(8, 25)), "necrosis": centre}
        added += [Structure(Compartment.CONSOLIDATION, shape, name) for name, shape in layers.items()]
    return replace(anatomy, structures=(*added, *anatomy.structures))

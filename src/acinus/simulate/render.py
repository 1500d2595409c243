"""A simulated lung as a microscope would show it."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from acinus.images.grid import Array
from acinus.simulate.alveoli import Lung
from acinus.simulate.anatomy import Anatomy, blob
from acinus.simulate.canvas import Canvas, Section
from acinus.simulate.lesions import lay_lesions
from acinus.simulate.stains import PALETTES
from acinus.tissue.classes import Compartment


@dataclass(frozen=True)
class Look:
    stain: str = "h&e"
    density: float = 1.0
    lamp: tuple[float, float, float] = (242, 240, 243)
    fall_off: float = 0.0  # The share of light lost in the corners.
    blur_um: float = 0.3
    noise: float = 1.5  # Grey levels.
    jpeg_quality: int | None = 85
    artefacts: int = 0  # Debris and folds on the glass.


def render(lung: Lung, mpp: float, look: Look, seed: int) -> Array:
    section = Section(Canvas(lung.anatomy.size_um, mpp, np.random.default_rng(seed)))
    _lay_parenchyma(section, lung)
    lay_lesions(section, lung.anatomy)
    for compartment, lay in (
        (Compartment.CONSOLIDATION, _lay_solid_patches),
        (Compartment.OTHER, _lay_cuffs),
        (Compartment.VESSEL, _lay_vessels),
        (Compartment.AIRWAY, _lay_airways),
    ):
        if lung.anatomy.of(compartment):
            lay(section, lung.anatomy)
    if look.artefacts:
        _lay_artefacts(section, lung.anatomy, look.artefacts)
    return photograph(section, look)


def _lay_parenchyma(section: Section, lung: Lung) -> None:
    canvas, rng = section.canvas, section.canvas.rng
    air = canvas.cover(lung.airspaces)
    lobe = canvas.cover(lung.anatomy.lobe.buffer(rng.uniform(1.5, 4)))  # The extra rim is the pleura.
    walls = np.maximum(lobe - air, 0)
    stain = canvas.mottle(6, 0.22)
    section.lay(walls, nuclei=1.1 * canvas.spots(4.5, 0.95) + 0.06, cytoplasm=0.55 * stain, collagen=0.04 * stain)
    capillaries = canvas.spots(4, 0.7) * (canvas.depth_um(walls) > 1.2 + canvas.mpp / 2)
    section.lay(capillaries, blood=0.6 * canvas.spots(12, 0.5))
    # Macrophages and dust lie free in some airspaces.
    hosts = rng.choice(lung.airspaces, len(lung.airspaces) // 25)
    middles = shapely.point_on_surface(shapely.buffer(hosts, -13))
    sizes = rng.uniform(1, 6, len(middles))
    section.lay(canvas.cover(shapely.buffer(middles, sizes)), cytoplasm=0.7)
    section.lay(canvas.cover(shapely.buffer(middles, np.minimum(sizes, 2.5))), nuclei=1.2, cytoplasm=0.5)


def _lay_solid_patches(section: Section, anatomy: Anatomy) -> None:
    canvas, rng = section.canvas, section.canvas.rng
    section.lay(
        canvas.cover(anatomy.of(Compartment.CONSOLIDATION)),
        nuclei=1.2 * canvas.spots(4, rng.uniform(0.3, 1.2)) + 0.08,
        cytoplasm=rng.uniform(0.5, 1.2) * canvas.mottle(9, 0.25),
        collagen=0.05,
    )


def _lay_cuffs(section: Section, anatomy: Anatomy) -> None:
    canvas, rng = section.canvas, section.canvas.rng
    cover = canvas.cover(anatomy.of(Compartment.OTHER))
    fibres = np.clip(1 - np.abs(canvas.noise(9)) * rng.uniform(1.5, 5), 0, 1) * canvas.mottle(25, 0.5)
    section.lay(cover, nuclei=canvas.spots(4, rng.uniform(1.3, 2.2)), collagen=rng.lognormal(-1.3, 0.7) * fibres + 0.01)
    section.lay(cover * (canvas.depth_um(cover) < 2.5), nuclei=canvas.spots(4, 1.2), collagen=0.5)


def _lay_vessels(section: Section, anatomy: Anatomy) -> None:
    canvas, rng = section.canvas, section.canvas.rng
    outlines = np.array(anatomy.of(Compartment.VESSEL))
    radii = 2 * shapely.area(outlines) / shapely.length(outlines)
    lumens = shapely.buffer(outlines, -(2 + radii * rng.uniform(0.03, 0.16, len(outlines))))
    cover, hollow = canvas.cover(outlines), canvas.cover(lumens)
    # Muscle lies in wavy layers, and the lining of a contracted artery is crinkled.
    depth = canvas.depth_um(cover) + canvas.noise(12) * rng.uniform(0, 2.5)
    layers = 1 - rng.uniform(0, 0.8) * np.clip(np.sin(depth * rng.uniform(0.5, 1)) * 2 - 1, 0, 1)
    stain = canvas.mottle(7, 0.2) * layers * np.clip(0.9 + canvas.depth_um(cover) / 6, 0, rng.uniform(1, 2.6))
    section.lay(cover, nuclei=canvas.spots(4, 1.1), cytoplasm=0.6 * stain, collagen=0.3 * stain)
    section.lay(hollow * (canvas.depth_um(hollow) > canvas.noise(9) * rng.uniform(0, 2.5)))
    full = lumens[rng.uniform(size=len(lumens)) < rng.uniform(0.1, 0.9)]
    clots = canvas.cover(shapely.buffer(full, -rng.uniform(0, 4, len(full))))
    section.lay(clots * np.clip(canvas.noise(60) * 2 + 1.5, 0, 1), blood=canvas.spots(3, rng.uniform(-1.5, 0.3)))


def _lay_airways(section: Section, anatomy: Anatomy) -> None:
    canvas, rng = section.canvas, section.canvas.rng
    cover = canvas.cover(anatomy.of(Compartment.AIRWAY))
    depth, muscle_um, lining_um = canvas.depth_um(cover), rng.uniform(2, 7), rng.uniform(9, 20)
    section.lay(cover, nuclei=canvas.spots(4, 1.3), cytoplasm=0.4, collagen=0.5 * canvas.mottle(6, 0.3))
    in_row_of_nuclei = np.abs(depth - muscle_um - 0.35 * lining_um) < 0.3 * lining_um
    section.lay(
        cover * (depth > muscle_um),
        nuclei=rng.uniform(0.5, 1.2) * canvas.spots(3.5, -0.1) * in_row_of_nuclei + rng.uniform(0.1, 0.35),
        cytoplasm=rng.uniform(0.8, 1.6) * canvas.mottle(6, 0.12),
    )
    folds = canvas.noise(6) * rng.uniform(1, 2.5) + np.maximum(canvas.noise(22), 0) * rng.uniform(0, 12)
    section.lay(cover * np.clip((depth - muscle_um - lining_um - folds) / canvas.mpp, 0, 1))


def _lay_artefacts(section: Section, anatomy: Anatomy, count: int) -> None:
    canvas, rng = section.canvas, section.canvas.rng
    scraps = [
        blob(rng, shapely.Point(rng.uniform(0, anatomy.size_um)), rng.uniform(4, 30), rng.uniform(1, 7), 0.5)
        for _ in range(count)
    ]
    on_glass = [scrap for scrap in scraps if not scrap.intersects(anatomy.lobe)]
    section.lay(canvas.cover(on_glass), nuclei=canvas.spots(300, 0.5) * 2, cytoplasm=canvas.mottle(100, 0.8))


def photograph(section: Section, look: Look) -> Array:
    canvas = section.canvas
    density = cv2.transform(cv2.merge(section.amounts), PALETTES[look.stain].T * look.density)
    light: Array = cv2.GaussianBlur(cv2.exp(-density), (0, 0), max(look.blur_um / canvas.mpp, 0.01))
    light *= lamp_light(canvas.shape, look.lamp, look.fall_off)
    light += canvas.rng.standard_normal(canvas.shape, np.float32)[..., None] * np.float32(look.noise)
    rgb = cv2.convertScaleAbs(np.maximum(light, 0))
    return rgb if look.jpeg_quality is None else through_jpeg(rgb, look.jpeg_quality)


def lamp_light(shape: tuple[int, int], colour: tuple[float, float, float], fall_off: float) -> Array:
    y, x = (np.arange(side, dtype=np.float32) - side / 2 for side in shape)
    from_centre = (y[:, None] ** 2 + x**2) / (y[0] ** 2 + x[0] ** 2)
    light: Array = (1 - fall_off * from_centre)[..., None] * np.array(colour, np.float32)
    return light


def through_jpeg(rgb: Array, quality: int) -> Array:
    _, data = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))

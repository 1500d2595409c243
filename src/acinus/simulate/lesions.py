"""What solid lesions are made of."""

import cv2
import numpy as np

from acinus.images.grid import Array
from acinus.simulate.anatomy import Anatomy
from acinus.simulate.canvas import Canvas, Section
from acinus.tissue.classes import Compartment


def _fibrosis(section: Section, cover: Array) -> None:
    """Bundles of collagen between cells."""
    canvas = section.canvas
    stain = canvas.mottle(12, 0.2)
    bundles = np.clip((0.55 * canvas.mottle(70, 0.3) - np.abs(canvas.noise(9))) * 6 + 0.5, 0, 1)
    section.lay(cover, nuclei=1.1 * canvas.spots(4, 1.0) + 0.06, cytoplasm=0.7 * stain, collagen=0.05)
    section.lay(cover * bundles, nuclei=0.04, cytoplasm=0.25 * stain, collagen=0.8 * stain)


def _granuloma(section: Section, cover: Array) -> None:
    """Pale macrophages, within a cuff of lymphocytes."""
    canvas = section.canvas
    in_cuff = canvas.depth_um(cover) < 35 + 10 * canvas.noise(60)
    cells = np.where(in_cuff, 1.3 * canvas.spots(4, 0.3), 0.8 * canvas.spots(5, 0.95))
    section.lay(cover, nuclei=cells + 0.08, cytoplasm=0.7 * canvas.mottle(9, 0.2))


def _debris(section: Section, cover: Array) -> None:
    section.lay(cover, nuclei=1.4 * section.canvas.spots(2.2, 0.5) + 0.2, cytoplasm=0.9)


def _necrosis(section: Section, cover: Array) -> None:
    """Grainy eosin, with a few shrunken nuclei."""
    canvas = section.canvas
    eosin = canvas.rng.uniform(0.7, 1.3) * canvas.mottle(2.5, 0.16) * canvas.mottle(80, 0.08)
    section.lay(cover, nuclei=1.2 * canvas.spots(3, 2.5) + 0.1, cytoplasm=eosin)


def _streaks(canvas: Canvas) -> Array:
    """Noise that is drawn out in one direction."""
    angle, reach = canvas.rng.uniform(0, np.pi), max(2, round(14 / canvas.mpp))
    x, y = round(reach * np.cos(angle)), round(reach * np.sin(angle))
    line = cv2.line(np.zeros((2 * reach + 1,) * 2, np.float32), (reach - x, reach - y), (reach + x, reach + y), 1)
    streaks = cv2.filter2D(canvas.noise(3), -1, line)
    return np.asarray(streaks / streaks.std())


def _muscle(section: Section, cover: Array) -> None:
    spindles = np.clip((_streaks(section.canvas) - 2.1) * 4, 0, 1)
    section.lay(cover, nuclei=0.8 * spindles + 0.08, cytoplasm=1.1 * np.exp(0.15 * _streaks(section.canvas)))


def _scar(section: Section, cover: Array) -> None:
    section.lay(
        cover, nuclei=section.canvas.spots(4, 2.3) + 0.04, collagen=0.7 * np.exp(0.3 * _streaks(section.canvas))
    )


def _oedema(section: Section, cover: Array) -> None:
    section.lay(cover, nuclei=section.canvas.spots(6, 2.6) + 0.04, cytoplasm=0.55 * section.canvas.mottle(90, 0.06))


def _blood(section: Section, cover: Array) -> None:
    section.lay(cover, nuclei=section.canvas.spots(5, 2.6), blood=0.5 + 0.5 * section.canvas.spots(3, -0.6))


# In the order in which they lie on each other.
KINDS = {
    "fibrosis": _fibrosis, "granuloma": _granuloma, "debris": _debris, "necrosis": _necrosis, "muscle": _muscle,
    "scar": _scar, "oedema": _oedema, "blood": _blood,
}  # fmt: skip


def lay_lesions(section: Section, anatomy: Anatomy) -> None:
    for kind, lay in KINDS.items():
        if outlines := anatomy.of(Compartment.CONSOLIDATION, kind):
            lay(section, section.canvas.cover(outlines))

"""A small simulated study on disk."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import shapely
import tifffile

from acinus.analyses.fibrosis.maps import CUFF_UM
from acinus.images.grid import Array
from acinus.simulate.alveoli import Lung, grow_lung
from acinus.simulate.anatomy import Anatomy, section, with_fibrosis, with_lesions
from acinus.simulate.render import Look, render
from acinus.tissue.classes import Compartment

ANIMALS_A_GROUP = 4
SECTION_UM = (2400.0, 1800.0)
MPP = 1.0


def as_tiff(rgb: Array, mpp: float) -> bytes:
    stream = io.BytesIO()
    tifffile.imwrite(
        stream,
        rgb,
        tile=(256, 256),
        compression="jpeg",
        resolution=(1e4 / mpp,) * 2,
        resolutionunit="CENTIMETER",
    )
    return stream.getvalue()


def fibrotic_lung(share: float, seed: int, size_um: tuple[float, float] = SECTION_UM) -> Lung:
    return grow_lung(with_fibrosis(section(size_um, seed, airways=2, vessels=4), share, seed), 36, seed)


def true_fibrotic_fraction(anatomy: Anatomy) -> float:
    """Of the parenchyma that is clear of cuffs and pleura."""
    tubes = shapely.union_all(
        [one.outline for one in anatomy.structures if one.compartment != Compartment.CONSOLIDATION]
    )
    measured = anatomy.lobe.buffer(-CUFF_UM).intersection(anatomy.frame).difference(tubes.buffer(CUFF_UM))
    scars = shapely.union_all(anatomy.of(Compartment.CONSOLIDATION, "fibrosis"))
    return float(scars.intersection(measured).area / measured.area)


def _fibrosis(treated: bool, rng: np.random.Generator, seed: int) -> tuple[Lung, float]:
    lung = fibrotic_lung(rng.uniform(0.08, 0.35) if treated else 0, seed)
    return lung, true_fibrotic_fraction(lung.anatomy)


def _emphysema(treated: bool, rng: np.random.Generator, seed: int) -> tuple[Lung, float]:
    lm_um, torn = (52, 0.26) if treated else (36, 0.12)
    lung = grow_lung(section(SECTION_UM, seed, airways=2, vessels=5), lm_um * rng.lognormal(0, 0.11), seed, torn=torn)
    return lung, lung.truth.lm_um


def _tuberculosis(treated: bool, rng: np.random.Generator, seed: int) -> tuple[Lung, float]:
    kinds = ["necrosis"] * int(rng.integers(2, 5)) * treated + ["granuloma"] * int(rng.integers(1, 3))
    anatomy = with_lesions(section((3200.0, 2400.0), seed, airways=2, vessels=4), kinds, seed)
    return grow_lung(anatomy, 36, seed), shapely.union_all(anatomy.of(Compartment.CONSOLIDATION, "necrosis")).area / 1e6


@dataclass(frozen=True)
class Demo:
    treated: str
    stain: str
    measure: str
    animal: Callable[[bool, np.random.Generator, int], tuple[Lung, float]]  # A lung, and its true measure.


DEMOS = {
    "mli": Demo("emphysema", "h&e", "lm_um", _emphysema),
    "fibrosis": Demo("bleomycin", "sirius-red", "fibrotic_fraction", _fibrosis),
    "necrosis": Demo("susceptible", "h&e", "necrosis_area_mm2", _tuberculosis),
}


def study_files(demo: Demo, seed: int = 0) -> Iterator[tuple[str, bytes]]:
    """Slides that differ in stain and light, and a sheet that also holds each animal's true value."""
    rng, rows = np.random.default_rng(seed), [f"image,animal,group,true_{demo.measure}"]
    for group in ("control", demo.treated):
        for number in range(1, ANIMALS_A_GROUP + 1):
            own_seed, animal = int(rng.integers(2**31)), f"{group[0].upper()}{number}"
            lung, truth = demo.animal(group != "control", rng, own_seed)
            look = Look(
                demo.stain, rng.uniform(0.7, 1.4), fall_off=rng.uniform(0, 0.08), jpeg_quality=None, artefacts=6
            )
            yield f"slides/simulated-{animal}.tif", as_tiff(render(lung, MPP, look, own_seed), MPP)
            rows.append(f"simulated-{animal}.tif,{animal},{group},{truth:.4g}")
    yield "animals.csv", "\n".join([*rows, ""]).encode()

"""A small simulated study on disk."""

import io
from collections.abc import Iterator

import numpy as np
import tifffile

from acinus.images.grid import Array
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import section
from acinus.simulate.render import Look, render

ANIMALS_A_GROUP = 4
SECTION_UM = (2400.0, 1800.0)
MPP = 1.0
# For each group: typical Lm, and the share of walls that are torn.
GROUPS = {"control": (36, 0.12), "emphysema": (52, 0.26)}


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


def emphysema_study(seed: int = 0) -> Iterator[tuple[str, bytes]]:
    """The files of the study: slides that differ in stain and light, and a sheet that also holds each true Lm."""
    rng, rows = np.random.default_rng(seed), ["image,animal,group,true_lm_um"]
    for group, (lm_um, torn) in GROUPS.items():
        for number in range(1, ANIMALS_A_GROUP + 1):
            own_seed, animal = int(rng.integers(2**31)), f"{group[0].upper()}{number}"
            anatomy = section(SECTION_UM, own_seed, airways=2, vessels=5)
            lung = grow_lung(anatomy, lm_um * rng.lognormal(0, 0.11), own_seed, torn=torn)
            look = Look(density=rng.uniform(0.7, 1.4), fall_off=rng.uniform(0, 0.08), jpeg_quality=None, artefacts=6)
            yield f"slides/simulated-{animal}.tif", as_tiff(render(lung, MPP, look, own_seed), MPP)
            rows.append(f"simulated-{animal}.tif,{animal},{group},{lung.truth.lm_um:.2f}")
    yield "animals.csv", "\n".join([*rows, ""]).encode()

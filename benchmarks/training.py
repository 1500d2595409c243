"""Small simulated training sets, and the options that each trainer is timed with."""

from pathlib import Path
from typing import Any

import imagecodecs
import shapely

from acinus.images.annotations.geojson import write_geojson
from acinus.images.regions import Region
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import section, with_lesions
from acinus.simulate.render import Look, render
from acinus.simulate.study import as_tiff, fibrotic_lung
from acinus.tissue.classes import Compartment
from benchmarks.inputs import FIELD, SEED

SECTION_UM, ANIMALS, EXAMPLES_A_CLASS, GRADED_ANIMALS = (2800.0, 2200.0), 3, 10, 10
FIELD_UM = FIELD.width / 2, FIELD.height / 2


def _outlined(folder: Path) -> None:
    for animal in range(ANIMALS):
        seed = SEED + animal
        anatomy = with_lesions(section(SECTION_UM, seed, airways=2, vessels=4), ["necrosis"] * 3, seed, (300, 380))
        (folder / f"{animal}.tif").write_bytes(as_tiff(render(grow_lung(anatomy, 36, seed), 1.0, Look(), seed), 1.0))
        shapes = {
            "Parenchyma": anatomy.lobe.intersection(anatomy.frame),
            "Airway": shapely.union_all(anatomy.of(Compartment.AIRWAY)),
            "Lesion": shapely.union_all(anatomy.of(Compartment.CONSOLIDATION, "granuloma")),
            "Necrosis": shapely.union_all(anatomy.of(Compartment.CONSOLIDATION, "necrosis")),
        }
        (folder / f"{animal}.geojson").write_bytes(write_geojson([Region(*named) for named in shapes.items()]))
    (folder / "samples.csv").write_text("\n".join(["image,animal", *(f"{n},{n}" for n in range(ANIMALS))]))


def _labelled(folder: Path, stain: str, count: int, labels: tuple[str, str], mpp: float) -> None:
    for number in range(count):
        rgb = render(fibrotic_lung(0.4 * (number % 2), SEED + number, FIELD_UM), mpp, Look(stain), number)
        (folder / f"{number}.jpg").write_bytes(imagecodecs.jpeg8_encode(rgb, level=92))
    rows = (f"{number},{number},{labels[number % 2]},{mpp}" for number in range(count))
    (folder / "samples.csv").write_text("\n".join(["image,animal,label,mpp", *rows]))


SETS = {
    "outlined": _outlined,
    "graded": lambda folder: _labelled(folder, "sirius-red", GRADED_ANIMALS, ("0", "3"), 1.0),
    "photos": lambda folder: _labelled(folder, "h&e", 4, ("", ""), 0.5),
    "classes": lambda folder: _labelled(folder, "h&e", 2 * EXAMPLES_A_CLASS, ("normal", "scarred"), 0.5),
}
# Networks get a fixed, short schedule. Their full time is in proportion.
TRAINERS: dict[str, tuple[str, dict[str, Any]]] = {
    "classifier": ("classes", {}),
    "grader": ("graded", {"mode": "fields"}),
    "necrosis": ("outlined", {}),
    "compartments": ("outlined", {"steps": 50}),
    "airspace": ("photos", {"arch": "icnet", "epochs": 1}),
}


def training_input(kind: str, work: Path) -> tuple[Path, dict[str, Any]]:
    name, options = TRAINERS[kind]
    folder = work / name
    if not (folder / "samples.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        SETS[name](folder)
    return folder, options | {"samples": folder / "samples.csv"} | (
        {"annotations": folder} if name == "outlined" else {}
    )

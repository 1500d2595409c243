"""Lesions and necrosis against model-labelled outlines, the influenza labels, and simulated lungs."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import shapely

import acinus
from acinus.agreement.detections import matched_regions
from acinus.images.annotations.reading import read_annotations
from acinus.images.grid import Array, Grid
from acinus.images.regions import paint
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import section, with_lesions
from acinus.simulate.canvas import Canvas
from acinus.simulate.render import Look, render
from acinus.tissue.classes import Compartment
from validation.real import fields, read_rgb

OUTLINES = Path(__file__).parent / "necrosis-outlines"
# All but the liver's are estimated from the nuclei.
NECROTIC = {"liver-necrotising": 1.0, "lung-tb-low-power": 2.8, "tb-necrosis-edge": 0.42}
VIABLE = {
    "granuloma/sarcoid-no-necrosis.jpg": 0.12,
    "lung-other-labs/human-oedema.jpg": 0.55,
    "lung-other-labs/human-normal.jpg": 1.6,
}
LOOK_ALIKES = ["granuloma", "muscle", "scar", "oedema", "blood"]


def against_outlines(path: Path, mpp: float, **settings: object) -> dict[str, float]:
    result = acinus.necrosis(path, mpp, **settings)
    found, mask_mpp = result.mask("necrosis")
    drawn = np.zeros(found.shape, np.uint8)
    for region in read_annotations(OUTLINES / f"{path.stem}.geojson"):
        paint(
            drawn,
            Grid(mask_mpp, *found.shape[::-1], (mask_mpp / mpp,) * 2),
            region.shape,
            {"Necrosis": 1, "Ignore": 2}.get(region.name, 0),
        )
    found &= drawn < 2
    dice = 2 * (found & (drawn == 1)).sum() / (found.sum() + (drawn == 1).sum())
    return {"dice": dice, "false regions": matched_regions(found, drawn == 1, 1)["wrong"]}


def real(data: Path, factors: tuple[float, ...] = (1.0, 0.7, 1.4)) -> Iterator[dict[str, object]]:
    healthy = [*fields(data), *((path, 1.0) for path in sorted(data.glob("lung-lobes/images/*")))]
    for factor in factors:
        for name, mpp in NECROTIC.items():
            yield {"scale ×": factor, "image": name, **against_outlines(data / f"granuloma/{name}.jpg", mpp * factor)}
        for name, mpp in VIABLE.items():
            yield {
                "scale ×": factor,
                "image": Path(name).stem,
                "false regions": acinus.necrosis(data / name, mpp * factor).necrosis_regions,
            }
    yield {
        "image": "healthy mouse lung",
        "false regions": sum(acinus.necrosis(*image).necrosis_regions for image in healthy),
    }


def phase_one(data: Path) -> Iterator[dict[str, object]]:
    covered = np.zeros(2)
    for path in sorted(data.glob("lung-influenza/images/*")):
        severe = read_rgb(data / f"lung-influenza/labels/{path.stem}.png")[..., 0] == 2
        lesions: Array = acinus.necrosis(path, 5.0).mask("lesion")[0].view(np.uint8)
        covered += cv2.resize(lesions, severe.shape[::-1], interpolation=cv2.INTER_NEAREST)[severe].sum(), severe.sum()
    yield {"images": "influenza, severe inflammation", "covered %": 100 * covered[0] / covered[1]}
    for path in sorted(data.glob("lung-lobes/images/*")):
        yield {"images": f"healthy {path.stem}", "covered %": 100 * acinus.necrosis(path, 1.0).lesion_fraction}


def simulated_slide(seed: int) -> dict[str, object]:
    rng = np.random.default_rng(seed)
    anatomy = with_lesions(section((4000.0, 3200.0), seed, airways=3, vessels=5), ["necrosis"] * 5 + LOOK_ALIKES, seed)
    look = Look(density=rng.uniform(0.7, 1.4), lamp=tuple(rng.uniform(220, 250, 3)))
    found, _ = acinus.necrosis(render(grow_lung(anatomy, 36, seed), 1.0, look, seed), 1.0).mask("necrosis")
    canvas, centres = Canvas(anatomy.size_um, 1.0, rng), anatomy.of(Compartment.CONSOLIDATION, "necrosis")
    wide = [centre for centre in centres if not centre.buffer(-75).is_empty]
    true, matches = canvas.cover(centres) > 0.5, matched_regions(found, canvas.cover(centres) > 0.5, 1)
    return {
        "wider than 150 µm": len(wide),
        "of them found": sum(found[int(point.y), int(point.x)] for point in shapely.centroid(wide)),
        "right": matches["right"],
        "wrong": matches["wrong"],
        "pixel PPV": (found & true).sum() / max(found.sum(), 1),
        "pixel Dice": 2 * (found & true).sum() / (found.sum() + true.sum()),
    }


def simulated(seed: int) -> Iterator[dict[str, object]]:
    yield from (simulated_slide(seed + number) for number in range(8))


def trained(data: Path) -> Iterator[dict[str, object]]:
    """On the one slide that it trained on, so this shows only that the route runs."""
    liver = data / "granuloma/liver-necrotising.jpg"
    with tempfile.TemporaryDirectory() as scratch:
        card = acinus.train("necrosis", liver, f"{scratch}/m", mpp=1.0, annotations=OUTLINES, compartments="none")
        yield from card["held_out"]
        yield {"phase": "whole slide", **against_outlines(liver, 1.0, model=f"{scratch}/m", compartments="none")}

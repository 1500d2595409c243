"""Accuracy on simulated lungs, whose truth comes from their geometry."""

from collections.abc import Iterator

import numpy as np
import shapely

import acinus
from acinus.analyses.mli.guideline import LINE_UM
from acinus.images.grid import Array
from acinus.simulate.alveoli import Lung, grow_lung
from acinus.simulate.anatomy import field
from acinus.simulate.render import Look, render

# Lm, septal thickness, share of torn walls, and the look of the slide.
LUNGS = {
    "small alveoli": (25, 3, 0.10, Look()),
    "normal, pale": (38, 3, 0.15, Look(density=0.5)),
    "thick septa": (45, 10, 0.15, Look()),
    "mild, uneven lamp": (60, 3, 0.20, Look(fall_off=0.25, lamp=(200, 185, 160))),
    "moderate, blurred": (95, 3, 0.20, Look(blur_um=1.0)),
    "severe, JPEG 50": (160, 3, 0.20, Look(jpeg_quality=50)),
}


def simulate(name: str, seed: int, airspaces_across: int = 36) -> tuple[Lung, Array, float]:
    lm_um, septum_um, torn, look = LUNGS[name]
    side = float(airspaces_across * lm_um)
    lung, mpp = grow_lung(field((side, side)), lm_um, seed, septum_um, torn), 0.5 if lm_um < 70 else 1.0
    return lung, render(lung, mpp, look, seed), mpp


def accuracy(seed: int) -> Iterator[dict[str, object]]:
    for name in LUNGS:
        lung, rgb, mpp = simulate(name, seed)
        result, truth = acinus.mli(rgb, mpp), lung.truth
        yield {
            "lung": name,
            "true Lm": truth.lm_um,
            "Lm error %": 100 * (result.lm_um / truth.lm_um - 1),
            "air fraction error": result.air_fraction - truth.air_fraction,
            "septum error µm": result.septal_thickness_um - truth.septal_thickness_um,
            "D2 error %": 100 * (result.d2_um / truth.d2_um - 1),
            "kept %": 100 * result.parenchyma_area_mm2 / (lung.anatomy.frame.area / 1e6),
        }


def true_air(lung: Lung, left: float, right: float, y: float) -> Array:
    """Where air starts and stops along a line, in µm."""
    line = shapely.LineString([(left, y), (right, y)])
    chords = shapely.get_parts(shapely.intersection(lung.airspaces[shapely.intersects(lung.airspaces, line)], line))
    return np.sort(shapely.bounds(chords)[:, [0, 2]], axis=0)


def line_counts(lung: Lung, rgb: Array, mpp: float, protocol: str, **settings: object) -> tuple[acinus.Result, Array]:
    """The result, and for each line its count and the geometry's, by that protocol's rule."""
    result, counts = acinus.mli(rgb, mpp, protocol=protocol, compartments="none", **settings), []
    for row in result.tables["fields" if protocol == "guideline" else "lines"]:
        if protocol == "guideline":
            middle = row["x_px"] * mpp
            true = max(len(true_air(lung, middle - LINE_UM / 2, middle + LINE_UM / 2, row["y_px"] * mpp)) - 1, 0)
        else:
            ends = true_air(lung, 0, lung.anatomy.size_um[0], row["y_px"] * mpp)
            true = np.count_nonzero((ends > 0) & (ends < lung.anatomy.size_um[0]))
        counts.append((row["count"], true))
    return result, np.array(counts)


def protocols(seed: int) -> Iterator[dict[str, object]]:
    """Guidelines on 3 mm squares. Ten lines on each of ten camera fields of 440 × 330 µm."""
    for name, (lm_um, septum_um, torn, look) in LUNGS.items():
        for protocol, size_um, images in (("guideline", (3000.0, 3000.0), 1), ("ten-lines", (440.0, 330.0), 10)):
            lungs = [grow_lung(field(size_um), lm_um, seed + i, septum_um, torn) for i in range(images)]
            results, parts = zip(
                *(line_counts(g, render(g, 0.5, look, seed), 0.5, protocol) for g in lungs), strict=True
            )
            counted, true = np.vstack(parts).T
            walls = 1 / np.mean([1 / lung.truth.lm_with_walls_um for lung in lungs])
            mli = 1 / np.mean([1 / result.mli_um for result in results])
            # A septum that a guideline's end cuts is not counted, which shortens the line by one septum's chord.
            septum_chord = walls * (1 - np.mean([lung.truth.air_fraction for lung in lungs]))
            truth = walls * LINE_UM / (LINE_UM - septum_chord) if protocol == "guideline" else walls / 2
            error = np.sqrt(np.mean([result.mli_se_um**2 for result in results]) / images)
            yield {
                "protocol": protocol,
                "lung": name,
                "lines": len(true),
                "equal %": 100 * np.mean(counted == true),
                "within a septum %": 100 * np.mean(np.abs(counted - true) <= (1 if protocol == "guideline" else 2)),
                "total count error %": 100 * (counted.sum() / true.sum() - 1),
                "MLI error in SE": (mli - truth) / error,
            }

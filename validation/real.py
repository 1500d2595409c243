"""Stability and agreement on real lung."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np

import acinus
from acinus.images.grid import Array
from acinus.simulate.render import lamp_light

LINES = Path(__file__).parent / "septa-lines.csv"


def read_rgb(path: Path) -> Array:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))


def fields(data: Path) -> list[tuple[Path, float]]:
    return [(path, 0.25) for path in sorted(data.glob("lung-fields/*/*.jpg"))] + [
        (data / "lung-other-labs/dim-camera.jpg", 0.218)
    ]


def variants(rgb: Array, mpp: float) -> Iterator[tuple[str, Array, float]]:
    for coarser in (0.5, 1.0):
        yield (
            f"{coarser} µm",
            cv2.resize(rgb, None, fx=mpp / coarser, fy=mpp / coarser, interpolation=cv2.INTER_AREA),
            coarser,
        )
    yield "turned", np.rot90(rgb), mpp
    white = np.percentile(rgb[::8, ::8], 70, axis=(0, 1)).astype(np.float32)
    for density in (0.6, 1.6):
        yield f"stain ×{density}", cv2.convertScaleAbs(white * (rgb / white) ** density), mpp
    yield "dim lamp", cv2.convertScaleAbs(rgb * lamp_light(rgb.shape[:2], (0.8, 0.72, 0.6), 0.25)), mpp


def stability(path: Path, mpp: float, **settings: object) -> dict[str, float]:
    """By how many percent Lm moves."""
    rgb = read_rgb(path)
    lm_um = acinus.mli(rgb, mpp, **settings).lm_um
    return {
        name: 100 * (acinus.mli(own, scale, **settings).lm_um / lm_um - 1) for name, own, scale in variants(rgb, mpp)
    }


def marked_lines(data: Path, rescale: float = 1.0) -> Iterator[dict[str, object]]:
    """Against septa that a model marked on enlarged fields. `rescale` tries another scale where it is a guess."""

    @cache
    def air_and_step(image: str, mpp: float) -> tuple[Array, float]:
        assumed = mpp * (rescale if "injury" in image else 1)
        result = acinus.mli(data / image, assumed, compartments="none")
        air, mask_mpp = result.mask("air")
        return air, assumed / mask_mpp

    totals: dict[tuple[str, str], Array] = defaultdict(lambda: np.zeros(5))
    with LINES.open() as file:
        for line in csv.DictReader(file):
            mpp, length = float(line["mpp"]), float(line["length_um"])
            air, step = air_and_step(line["image"], mpp)
            left = round(int(line["x_px"]) * step)
            row = air[int((int(line["y_px"]) + 0.5) * step), left : left + round(length / mpp * step)]
            septa = np.array([septum.split("-") for septum in line["septa_um"].split()], float).reshape(-1, 2)
            counts = (
                1,
                np.sum((septa > 0) & (septa < length)),
                np.sum(row[1:] != row[:-1]),
                np.diff(septa).sum(),
                (1 - row.mean()) * length,
            )
            source = line["image"].split("/")[1].split("-")[0] if "other" in line["image"] else "fields"
            totals[line["set"], source] += counts
            totals[line["set"], "all"] += counts
    for (name, source), (lines, marked, found, marked_um, found_um) in sorted(totals.items()):
        yield {
            "set": name, "source": source, "lines": lines, "marked": marked, "found": found,
            "crossings %": 100 * (found / marked - 1), "tissue %": 100 * (found_um / marked_um - 1),
        }  # fmt: skip


def guideline_against_chords(path: Path, steps: int = 3) -> dict[str, object]:
    offsets = [(x / steps, y / steps) for x in range(steps) for y in range(steps)]
    mli = np.mean(
        [acinus.mli(path, 1.0, protocol="guideline", grid_offset_x=x, grid_offset_y=y).mli_um for x, y in offsets]
    )
    dense = acinus.mli(path, 1.0).lm_with_walls_um
    return {"lobe": path.name, "guideline": mli, "lm_with_walls_um": dense, "difference %": 100 * (mli / dense - 1)}

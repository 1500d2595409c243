"""Collagen against raters, and fibrotic area against simulated and recoloured lungs."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np

import acinus
from acinus.analyses.base import Job
from acinus.analyses.fibrosis import Fibrosis, FibrosisSettings, grade_of
from acinus.images.grid import Array
from acinus.images.image import Image
from acinus.images.opening import open_source
from acinus.images.source import Scale
from acinus.simulate.canvas import smooth_noise
from acinus.simulate.render import Look, render
from acinus.simulate.stains import PALETTES, recolour
from acinus.simulate.study import as_tiff, fibrotic_lung, true_fibrotic_fraction
from acinus.tissue.collagen import DYES, CollagenFinder, density_of, stained_pixels
from validation.real import read_rgb

CROP_MPP = 0.25  # Estimated from the nuclei.
STAINS = ("sirius-red", "trichrome")


def simulated(seed: int) -> Iterator[dict[str, object]]:
    for share, stain in product((0, 0.05, 0.15, 0.3, 0.5), STAINS):
        lung = fibrotic_lung(share, seed + int(100 * share))
        pale, usual, dark = (acinus.fibrosis(render(lung, 1.0, Look(stain, k), seed), 1.0) for k in (0.7, 1, 1.4))
        truth = true_fibrotic_fraction(lung.anatomy)
        yield {
            "stain": stain,
            "true %": 100 * truth,
            "error, points": 100 * (usual.fibrotic_fraction - truth),
            "grade": usual.grade,
            "collagen %": 100 * usual.collagen_fraction,
            **{
                f"×{k} moves it %": 100 * (r.collagen_fraction / usual.collagen_fraction - 1)
                for k, r in ((0.7, pale), (1.4, dark))
            },
        }


def raters(data: Path) -> Iterator[dict[str, object]]:
    """Dice with each rater: with the defaults, and with both free parameters fitted on the other three crops."""
    folder, analysis = data / "collagen/trichrome-lung", Fibrosis(FibrosisSettings(compartments="none"))
    candidates = list(product(np.arange(0.9, 1.6, 0.1), np.arange(0, 0.3, 0.04)))
    for factor in (1.0, 0.7, 1.4):
        defaults, table = [], []
        for path in sorted((folder / "images").iterdir()):
            drawn = [read_rgb(folder / f"rater{n}/{path.stem}.png")[..., 0] > 0 for n in (1, 2, 3)]
            maps = analysis.maps(Job(Image(open_source(path), Scale(*[CROP_MPP * factor] * 2, "estimate"))))
            survey = maps.lung.survey
            rgb = survey.read_evenly_lit(survey.grid.box)
            stained = stained_pixels([rgb])
            finders = [
                replace(CollagenFinder.fitted_to(stained, replace(DYES["trichrome"], hue=h)), margin=m)
                for h, m in candidates
            ]
            default, *others = (
                _dice(finder.masks(density_of(rgb))[1], survey.grid.step[0], drawn)
                for finder in (maps.finder, *finders)
            )
            defaults.append(default)
            table.append(others)
        scores = np.array(table)
        left_out = [own[np.delete(scores, index, axis=0).mean(axis=0).argmax()] for index, own in enumerate(scores)]
        yield {
            "scale ×": factor,
            "defaults": np.mean(defaults),
            "left out": np.mean(left_out),
            "each": np.round(left_out, 2),
        }


def _dice(mask: Array, step: float, drawn: list[Array]) -> float:
    to_mask = np.array([[1 / step, 0, 0.5 / step - 0.5], [0, 1 / step, 0.5 / step - 0.5]])
    found = (
        cv2.warpAffine(
            mask,
            to_mask,
            drawn[0].shape[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        > 127
    )
    return float(np.mean([2 * (found & own).sum() / (found.sum() + own.sum()) for own in drawn]))


def recoloured(data: Path, seed: int) -> Iterator[dict[str, object]]:
    """A real healthy lobe, restained, with scars made of its own parenchyma laid over itself."""
    rgb, rng = read_rgb(data / "lung-lobes/images/mouse37.jpg"), np.random.default_rng(seed)
    labels = read_rgb(data / "lung-lobes/labels/mouse37.png")[..., 0]
    white = np.percentile(rgb[::8, ::8], 70, axis=(0, 1)).astype(np.float32)
    texture = np.tile(np.minimum(rgb[1900:2400, 1000:1400] / white, 1), (6, 8, 1))[: rgb.shape[0], : rgb.shape[1]]
    dense = cv2.convertScaleAbs(white * texture * texture[::-1] * texture[:, ::-1] * np.float32([0.96, 0.78, 0.88]))
    patchiness, fibres = smooth_noise(rng, labels.shape, 250), np.abs(smooth_noise(rng, labels.shape, 8)) < 0.55
    for level, stain in product((9, 1.2, 0.3), STAINS):
        scars = (patchiness > level) & (labels == 1)
        share = np.where(scars, 0.1 + 0.75 * fibres, np.where(np.isin(labels, (3, 4)), 0.75, 0.08))
        result = acinus.fibrosis(recolour(np.where(scars[..., None], dense, rgb), PALETTES[stain], share, white), 1.0)
        clear = cv2.erode((labels == 1).view(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (51, 51))) > 0
        yield {
            "stain": stain,
            "true %": 100 * scars[clear].mean(),
            "found %": 100 * result.fibrotic_fraction,
            "grade": result.grade,
        }


def grader(seed: int, animals: int = 40) -> Iterator[dict[str, object]]:
    rng, rows = np.random.default_rng(seed), ["image,animal,label"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for number in range(animals):
            share = rng.uniform(*[(0, 0), (0.02, 0.1), (0.1, 0.2), (0.2, 0.45)][number % 4])
            lung = fibrotic_lung(share, seed + number, (4400.0, 3400.0))
            (folder / f"{number}.tif").write_bytes(
                as_tiff(render(lung, 2.0, Look("sirius-red", rng.uniform(0.7, 1.4)), number), 2.0)
            )
            rows.append(f"{number}.tif,{number},{grade_of(true_fibrotic_fraction(lung.anatomy))}")
        (folder / "grades.csv").write_text("\n".join(rows))
        for mode in ("top", "all"):
            card = acinus.train("grader", folder, folder / "grader.model", samples=folder / "grades.csv", mode=mode)
            yield from ({"mode": mode, **scores} for scores in card["held_out"])

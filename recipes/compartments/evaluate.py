"""Cross-validation of both methods on the labelled scans: each block is scored by a model that never saw it."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from acinus.analyses.mli.guideline import guidelines
from acinus.images.grid import Array, Box, enlarge
from acinus.measure.intercepts import Intercepts, count_blocks
from acinus.measure.overlap import confusion, dice
from acinus.measure.state import pixel_states
from acinus.models.file import Model
from acinus.simulate.stains import PALETTES, recolour
from acinus.tissue.airspace import CleanUp, HalfMaximum
from acinus.tissue.classes import LEARNED, MAP_FACTOR, Compartment
from acinus.tissue.compartments import map_compartments
from acinus.tissue.components import Components
from acinus.tissue.survey import Survey
from acinus.training.classic import fit_classic
from acinus.training.examples import UNLABELLED
from recipes.compartments import sources
from recipes.compartments.train import FOLDS, SEED, blocks, main_lobe_only

OFFSETS = [(x / 4, y / 4) for x in range(4) for y in range(4)]
SMALLEST_STRUCTURE_PX = 20


def classic(data: Path, held_out: int | None) -> Model:
    def labelled() -> Iterator[tuple[Survey, Array]]:
        for name in sources.LOBES:
            survey, labels = sources.lobe(data, name)
            labels = main_lobe_only(labels)
            if held_out is not None:
                labels[blocks(labels)[held_out].slices] = UNLABELLED
            yield survey, labels

    return fit_classic(labelled, SEED)


def held_out_map(survey: Survey, models: list[Model]) -> Array:
    maps = [map_compartments(survey, model, mark_solid=False).labels for model in models]
    stitched = np.hstack([own[block.slices] for own, block in zip(maps, blocks(maps[0]), strict=True)])
    return np.minimum(stitched, Compartment.OTHER.value)


def lm_um(survey: Survey, air: Array, labels: Array) -> float:
    box = survey.grid.box
    region = (enlarge(labels, MAP_FACTOR, box) == Compartment.PARENCHYMA).view(np.uint8)
    sums = Intercepts.from_counts(
        count_blocks(pixel_states(air, region, box, box.grown(1), box)), survey.grid.mpp
    ).sums()
    return float(2 * sums["air_um"] / sums["crossings"])


def line_verdicts(survey: Survey, labels: Array, found: Array) -> Array:
    """Labelled against found, for guidelines at 16 grid offsets that touch lung and no unlabelled pixel."""
    matrix = np.zeros((2, 2), int)
    for line in (line for offset in OFFSETS for line in guidelines(survey.grid, offset)):
        true, own = (classes[line.coarser(MAP_FACTOR).slices] for classes in (labels, found))
        if true.any() and UNLABELLED not in true:
            matrix[int((true != Compartment.PARENCHYMA).any()), int((own != Compartment.PARENCHYMA).any())] += 1
    return matrix


def restained(survey: Survey, labels: Array, stain: str) -> Survey:
    """With collagen in vessel walls and cuffs, and a little in the septa."""
    box: Box = survey.grid.box
    in_walls = np.isin(enlarge(labels, MAP_FACTOR, box), (Compartment.VESSEL, Compartment.OTHER))
    share = 0.1 + 0.6 * cv2.blur(in_walls.astype(np.float32), (9, 9))
    white = np.median(survey.white, axis=(0, 1))
    return sources.surveyed_array(recolour(survey.image.read(survey.grid, box), PALETTES[stain], share, white), 1.0)


def cross_validate(data: Path, model_without: Callable[[int], Model]) -> dict[str, object]:
    models = [model_without(fold) for fold in FOLDS]
    pixels, lines, lm_errors = np.zeros((len(LEARNED),) * 2, int), np.zeros((2, 2), int), []
    structures = dict.fromkeys((Compartment.AIRWAY, Compartment.VESSEL), 0)
    stains = {stain: np.zeros((2, 2), int) for stain in ("sirius-red", "trichrome")}
    for name in sources.LOBES:
        survey, labels = sources.lobe(data, name)
        labels, found = main_lobe_only(labels), held_out_map(survey, models)
        pixels += confusion(labels, found, len(LEARNED))
        lines += line_verdicts(survey, labels, found)
        air = HalfMaximum(survey, CleanUp()).air(survey.grid.box)
        labelled_part = np.where(labels == UNLABELLED, labels, found)
        lm_errors.append(round(100 * (lm_um(survey, air, labelled_part) / lm_um(survey, air, labels) - 1), 2))
        for compartment in structures:
            areas = Components((labels == compartment).view(np.uint8), 8).area
            structures[compartment] += int((areas >= SMALLEST_STRUCTURE_PX).sum())
        for stain, matrix in stains.items():
            other = held_out_map(restained(survey, labels, stain), models)
            matrix += confusion(found == Compartment.PARENCHYMA, other == Compartment.PARENCHYMA, 2)
    scores = {"outline": dice(pixels, [1, 2, 3, 4])} | {c.name.lower(): dice(pixels, [c]) for c in LEARNED[1:]}
    scores |= {"line_rejection_f1": dice(lines, [1])} | {f"{s}_against_h&e": dice(m, [1]) for s, m in stains.items()}
    counts = {f"{c.name.lower()}s": count for c, count in structures.items()} | {"lines": int(lines.sum())}
    return {name: round(score, 3) for name, score in scores.items()} | {"lm_error_percent": lm_errors} | counts

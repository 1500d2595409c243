"""Fitting the two clean-up thresholds to manual counts, by the whole-slide paper's grid search."""

import json
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from acinus.agreement.ratings import PROGRAM, Ratings, Results
from acinus.analyses.mli.guideline import guidelines
from acinus.analyses.mli.settings import MliSettings
from acinus.errors import AcinusError
from acinus.images.grid import Array
from acinus.images.image import Image
from acinus.images.opening import open_source
from acinus.images.source import Scale
from acinus.measure.lines import septa_crossed
from acinus.tissue.airspace import CleanUp, HalfMaximum
from acinus.tissue.survey import survey_image

HOLES_UM2 = (0.0, 30.0, 70.0, 130.0, 200.0, 300.0, 450.0)
CELLS_UM2 = (0.0, 50.0, 120.0, 220.0, 350.0, 500.0)
MOST_FIELDS_AN_IMAGE = 300


def fit_thresholds(ratings: Ratings, results: Results) -> tuple[pd.DataFrame, str]:
    """The fit for each animal left out and for all together, and the text of a settings file."""
    settings = MliSettings.checked(results.run["settings"])
    if "count" not in ratings.measures or settings.airspace != "auto":
        raise AcinusError("--fit-thresholds needs raters' counts for fields, and results made with --airspace auto.")
    manual = ratings.measures["count"].drop(columns=PROGRAM, errors="ignore").mean(axis=1).dropna()
    current = CleanUp(settings.smallest_airspace_um2, settings.largest_free_cell_um2)
    # The current thresholds come first, so that they win a tie.
    candidates = [current, *(CleanUp(hole, cell) for hole, cell in product(HOLES_UM2, CELLS_UM2))]
    errors, animals = [], []
    for image, counts in manual.groupby(level=0):
        counts = counts.iloc[:: -(-len(counts) // MOST_FIELDS_AN_IMAGE)]
        fields = counts.index.get_level_values(1).tolist()
        errors.append((_counts(results, image, fields, settings, candidates) - counts.to_numpy()[:, None]) ** 2)
        animals += [results.inputs[image]["animal"]] * len(counts)
    squared, animal_of = np.vstack(errors), np.array(animals)
    names = list(dict.fromkeys(animals))
    if len(names) < 2:
        raise AcinusError(
            "The fit is checked on animals left out, so it needs counts on at least 2. Name them with --samples in "
            "the run."
        )
    rows, held_out = [], np.empty(len(squared))
    for animal in [*names, None]:
        own = animal_of == animal
        best = int(squared[~own].mean(axis=0).argmin())
        held_out[own] = squared[own, best]
        scored = own if animal else ~own
        row = {"animal": animal or "all animals", "n": int(scored.sum()), **vars(candidates[best])}
        rows.append(row | {"error_before": squared[scored, 0].mean(), "error_held_out": held_out[scored].mean()})
    fitted = settings.model_dump(exclude_defaults=True) | vars(candidates[best])
    return pd.DataFrame(rows), "".join(
        f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in fitted.items()
    )


def _counts(results: Results, image: str, fields: list[int], settings: MliSettings, candidates: list[CleanUp]) -> Array:
    entry = results.inputs[image]
    if not Path(entry["path"]).exists():
        raise AcinusError(f"The fit needs the images, and {entry['path']} is no longer there.")
    with closing(open_source(Path(entry["path"]), entry["scene"])) as source:
        survey = survey_image(Image(source, Scale(**entry["scale"])))
        lines = guidelines(survey.grid, (settings.grid_offset_x, settings.grid_offset_y))
        finder = HalfMaximum(survey, max(candidates, key=lambda clean_up: clean_up.reach_px))
        counts = []
        for line in (lines[field - 1] for field in fields):
            context = finder.context(line)
            tissue = finder.tissue(context)
            counts.append(
                [len(septa_crossed(c.air(tissue, survey.grid.mpp)[line.inside(context)][0])) for c in candidates]
            )
    return np.array(counts)

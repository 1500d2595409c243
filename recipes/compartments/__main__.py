"""Rebuild both shipped compartment models and their cross-validated scores.

python -m recipes.compartments DATA WORK
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

from acinus.tissue.compartments import SHIPPED_MODELS
from acinus.version import __version__
from recipes.compartments.evaluate import classic, cross_validate
from recipes.compartments.train import SEED, Recipe

LABELLED = "LungNeuralNet (Xiao, D'Armiento, Goldklang, Stearns; no licence stated)"
TRAINING_DATA = {
    "classic": [f"3 scans of 2 mice with their authors' labels: {LABELLED}"],
    "auto": [
        f"3 scans of 2 mice and 8 influenza photos with their authors' labels, and 13 label maps: {LABELLED}",
        f"Model-labelled outlines on 6 fields: {LABELLED}",
        "Model-labelled outlines on 1 field: sylviamic/python_lung_morphometrics (GPL-3.0)",
        "Model-labelled outlines on 1 section: OrangeBluee/Image-Segmentatotion-and-Analysis-for-Lung-Histology (CC0)",
        "Model-labelled outlines on 3 fields: merlab/LungHistoNet (no licence stated)",
        "Model-labelled outlines on 2 overviews: WALIII/LungDamage (MIT)",
        "Model-labelled outlines on 4 human photos: umar-hayat-uh/pharma-wallah, Levisoloai/MediPrepBeta and "
        "qamerdarak-code/Peterzhixue (no licence stated)",
        "3 heart images, model-labelled as not parenchyma: pulakatlab/auto_slide (MIT)",
        "Simulated lungs",
    ],
}
NOTE = (
    "Scores are from 3-fold cross-validation by blocks of the 3 labelled scans. This model was trained on all blocks."
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the data folder that docs/validation.md describes")
    parser.add_argument("work", type=Path, help="finished stages are kept here, and reused")
    parser.add_argument("--only", choices=list(SHIPPED_MODELS))
    given = parser.parse_args()
    trainers = {"classic": partial(classic, given.data), "auto": Recipe(given.data, given.work).second_stage}
    for method in [given.only] if given.only else trainers:
        scores, model = cross_validate(given.data, trainers[method]), trainers[method](None)
        print(f"\n{method}: {scores}")
        facts = {"acinus_version": __version__, "seed": SEED, "training_data": TRAINING_DATA[method]}
        replace(model, card=model.card | facts | {"held_out": [scores], "note": NOTE}).save(SHIPPED_MODELS[method])


main()

"""The classifier on public tiles. The design was chosen on the even-numbered half, and this scores the other."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from acinus.analyses.classify import field_features
from acinus.analyses.classify.verdict import Verdicts
from acinus.images.grid import Array
from acinus.measure.features import TILE_PX
from acinus.study.plan import plan_inputs
from acinus.training.classifier import ClassifierOptions, Framing, feature_network, framing_of, read_examples
from acinus.training.draws import first_of_each_class
from acinus.training.linear_head import Examples, fit_head
from validation.real import read_rgb

LUNG = Verdicts(["normal", "adenocarcinoma", "squamous"], 0)
BONE = Verdicts(["non-tumour", "necrotic", "viable"], 0)
DRAWS = 10


def shifted(rgb: Array, rng: np.random.Generator) -> Array:
    """Not the shift that training uses: density ×0.7 or ×1.4, and each colour of the lamp off by up to 10%."""
    return cv2.convertScaleAbs(255 * (rgb / 255) ** rng.choice([0.7, 1.4]) * rng.uniform(0.9, 1.1, 3))


def judge(known: Examples, verdicts: Verdicts, svm: bool, features: Array) -> tuple[Array, Array, Array]:
    head = fit_head(known, svm)
    probabilities, unfamiliar = head.probabilities(features), head.is_unfamiliar(features)
    return verdicts.of_fields(probabilities, unfamiliar), probabilities.max(axis=1), unfamiliar


def lung(data: Path, half: int = 1) -> Iterator[dict[str, object]]:
    paths = [path for name in LUNG.classes for path in sorted((data / "classes/lung" / name).iterdir())[half::2]]
    for method in ("backbone", "paper"):
        options = ClassifierOptions(method=method)
        entries, (network, _), svm = plan_inputs(paths, options), feature_network(options), method == "paper"
        labels = [LUNG.classes.index(entry.file.path.parent.name) for entry in entries]
        examples, _ = read_examples(entries, labels, network, Framing(None, 1, (TILE_PX, TILE_PX)), 0, lambda _: None)
        rng, truth = np.random.default_rng(0), examples.labels
        restained = np.stack(
            [field_features(shifted(read_rgb(e.file.path), rng)[None], network, True) for e in entries]
        )
        for count in (10, 20):
            rows = []
            for _ in range(DRAWS):
                known = first_of_each_class(truth, rng.permutation(len(truth)), count)
                new = np.setdiff1d(np.arange(len(truth)), known)
                found, sure, unfamiliar = judge(examples.subset(known), LUNG, svm, examples.as_predicted[new])
                after_shift = judge(examples.subset(known), LUNG, svm, restained[new])[0]
                unseen = [
                    judge(examples.subset(known[truth[known] != c]), LUNG, svm, examples.as_predicted[truth == c])[0]
                    for c in (1, 2)
                ]
                right, as_normal = found == truth[new], found[truth[new] > 0] == 0
                rows.append(
                    [
                        np.mean(v)
                        for v in (right, after_shift == truth[new], as_normal, np.hstack(unseen) == 0, sure, unfamiliar)
                    ]
                )
            names = "accuracy", "after shift", "lesion as normal", "unseen lesion as normal", "confidence", "unfamiliar"
            yield {"method": method, "a class": count, **dict(zip(names, 100 * np.mean(rows, axis=0), strict=True))}


def osteosarcoma(data: Path) -> Iterator[dict[str, object]]:
    """Each case in turn is left out."""
    folder = data / "classes/osteosarcoma"
    for method in ("backbone", "paper"):
        options = ClassifierOptions(method=method, samples=str(folder / "samples.csv"))
        entries, (network, _) = plan_inputs(folder, options), feature_network(options)
        labels = [BONE.classes.index(entry.sample.label) for entry in entries]
        examples, _ = read_examples(entries, labels, network, framing_of(entries, None), 0, lambda _: None)
        found = np.empty(len(labels), int)
        for case in (examples.units == unit for unit in np.unique(examples.units)):
            found[case] = judge(examples.subset(~case), BONE, method == "paper", examples.as_predicted[case])[0]
        yield {
            "method": method,
            "accuracy": 100 * np.mean(found == labels),
            "lesion as normal": 100 * np.mean(found[examples.labels > 0] == 0),
        }

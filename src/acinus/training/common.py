"""What all trainers share: their inputs, the split by animal, and where the model goes."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from acinus.errors import AcinusError
from acinus.images.image import Image
from acinus.images.opening import open_source
from acinus.models.file import Model
from acinus.settings import setting
from acinus.study.calibration import calibrated
from acinus.study.options import InputOptions
from acinus.study.plan import Entry, PathLike
from acinus.tissue.survey import Survey, survey_image
from acinus.version import __version__

Progress = Callable[[float], None]  # Takes the share that is done.


class TrainingOptions(InputOptions):
    seed: int = setting(0, "for the random choices", "N", ge=0)


@dataclass(frozen=True)
class Trainer:
    options: type[TrainingOptions]
    train: Callable[[PathLike | Sequence[PathLike], Any, Progress], Model]


def part_of(progress: Progress, index: int, parts: int) -> Progress:
    return lambda done: progress((index + done) / parts)


@contextmanager
def opened(entry: Entry, needs_scale: bool = True) -> Iterator[Image]:
    """Errors name the image."""
    try:
        with closing(open_source(entry.file.path, entry.file.scene)) as source:
            yield calibrated(source, entry.scales, needs_scale)[0]
    except AcinusError as error:
        raise AcinusError(f"{entry.file.name}: {error}") from error


@contextmanager
def surveyed(entry: Entry) -> Iterator[Survey]:
    with opened(entry) as image:
        yield survey_image(image)


def shuffled(names: Sequence[str], seed: int) -> list[str]:
    """Each name once."""
    return [str(name) for name in np.random.default_rng(seed).permutation(sorted(set(names)))]


def with_card(model: Model, entries: Sequence[Entry], options: TrainingOptions, **facts: Any) -> Model:
    """The card names no file, since models get shared."""
    data = {"images": len(entries), "animals": len({entry.sample.animal for entry in entries} - {""}) or None}
    settings = options.model_dump(
        exclude={"samples", "annotations", "labels", "start", "backbone", "checkpoints", "compartments"}
    )
    return replace(
        model,
        card=model.card | {"acinus_version": __version__, "training_data": data, "settings": settings} | facts,
    )


def check_output(path: Path) -> None:
    if path.exists() and not (zipfile.is_zipfile(path) and zipfile.Path(path, "card.json").exists()):
        raise AcinusError(f"{path} exists and is not an Acinus model. Name a new file.")

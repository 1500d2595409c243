"""One trainer for each kind of model. The only package that imports torch."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from acinus.errors import AcinusError, disk_errors
from acinus.study.plan import PathLike
from acinus.training.common import Progress, Trainer, check_output

SUMMARIES = {
    "compartments": "find glass, parenchyma, airways and vessels in your own images",
    "airspace": "tell air from tissue with a network",
    "classifier": "sort tissue into your own classes, from 10 to 20 images of each",
    "grader": "grade fibrosis on your own scale, from graded slides or fields",
    "necrosis": "find granulomas and necrosis, from a pathologist's outlines",
}


def trainer_named(kind: str) -> Trainer:
    if kind not in SUMMARIES:
        raise AcinusError(f"There is no trainer {kind!r}. Choose from: {', '.join(SUMMARIES)}.")
    trainer: Trainer = import_module(f"{__name__}.{kind}").TRAINER
    return trainer


def train(
    kind: str,
    inputs: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    progress: Progress = lambda done: None,
    **options: Any,
) -> dict[str, Any]:
    """Train a model and save it. Options are those of `acinus train`. Returns the model's card."""
    trainer, path = trainer_named(kind), Path(output)
    if "checkpoints" in trainer.options.model_fields:
        options.setdefault("checkpoints", path.parent)
    checked = trainer.options.checked(options)
    check_output(path)
    with disk_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        model = trainer.train(inputs, checked, progress)
        model.save(path)
    return model.card

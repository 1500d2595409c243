"""Each image's outcome, kept in the results folder so that a rerun measures only what changed."""

import hashlib
import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np

from acinus.analyses.base import Flag
from acinus.images.files import RESULTS_MARKER
from acinus.images.geojson import write_geojson
from acinus.images.source import Scale
from acinus.models.file import checksum
from acinus.study.folder import ResultsFolder
from acinus.study.task import Outcome, SavedPicture, Task


@cache
def _program() -> str:
    """The code itself, since a version number can stay the same while the code changes."""
    package = Path(__file__).parent.parent
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(package.rglob("*.py")))).hexdigest()


def _stamps(image: Path) -> list[tuple[int, int, int]]:
    """Any write changes these, and reading a slide whole to hash it would take as long as measuring it."""
    side_files = sorted(image.with_suffix("").glob("*")) if image.suffix.lower() == ".mrxs" else []
    return [(status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in map(Path.stat, [image, *side_files])]


class OutcomeStore:
    def __init__(self, folder: ResultsFolder, models: dict[str, Path]) -> None:
        self._folder = folder
        self._models = {role: checksum(path) for role, path in models.items()}

    def key(self, task: Task) -> str:
        """Of everything that an outcome depends on. Animals and groups are not among that."""
        facts = (
            _program(), self._models, task.analysis.name, task.analysis.settings.model_dump(), task.file, task.scales,
            _stamps(task.file.path) if task.file.path.exists() else None, task.save_masks,
            task.annotations and checksum(task.annotations), write_geojson(task.corrections),
        )  # fmt: skip
        return f"{RESULTS_MARKER}/outcomes/{hashlib.sha256(repr(facts).encode()).hexdigest()}.json"

    def load(self, key: str, with_files: bool) -> Outcome | None:
        if not self._folder.keep(key):
            return None
        stored = json.loads((self._folder.root / key).read_bytes())
        files = stored.pop("files")
        if with_files and not (files and all(self._folder.keep(name, digest) for name, digest in files.items())):
            return None
        return Outcome(
            stored["image"],
            scale=Scale(*stored["scale"]) if stored["scale"] else None,
            size=tuple(stored["size"]),
            sums={
                name: np.array(value) if isinstance(value, list) else value for name, value in stored["sums"].items()
            },
            flags=[Flag(**flag) for flag in stored["flags"]],
            tables=stored["tables"],
            pictures=[SavedPicture(**picture) for picture in stored["pictures"]],
        )

    def save(self, key: str, outcome: Outcome) -> None:
        """A failure is not kept, since its cause may have gone by the next run."""
        files = {name: self._folder.place(name) for name in outcome.files}
        if not outcome.error:
            self._folder.write(
                key, json.dumps(asdict(outcome) | {"files": files}, default=lambda value: value.tolist()).encode()
            )

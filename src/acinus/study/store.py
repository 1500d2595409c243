"""Each image's outcome, kept in the results folder so that a rerun measures only what changed."""

import json
from dataclasses import asdict, replace

import numpy as np

from acinus.analyses.base import Flag
from acinus.images.annotations.geojson import write_geojson
from acinus.images.files import RESULTS_MARKER
from acinus.images.source import Scale
from acinus.study.fingerprint import Fingerprint, digest
from acinus.study.folder import ResultsFolder
from acinus.study.outcome import Outcome, SavedPicture
from acinus.study.task import Task


def _record_of(task: Task) -> str:
    """Named for all that an outcome depends on but its files' content. Animals and groups are not among that."""
    drawn = task.annotations and task.annotations.name, write_geojson(task.corrections)  # A name can hold the class.
    facts = task.method, task.file.name, task.file.scene, task.scales, task.save_masks, drawn
    return f"{RESULTS_MARKER}/outcomes/{digest(*facts)}.json"


class OutcomeStore:
    def __init__(self, folder: ResultsFolder) -> None:
        self._folder = folder
        self._checksums: dict[str, str] = {}

    def earlier(self, task: Task) -> Outcome | None:
        """What the task gave before, if that is still whole. The image may have changed since."""
        record = _record_of(task)
        if not (found := self._folder.own_checksum(record)):
            return None
        stored = json.loads((self._folder.root / record).read_bytes())
        files = stored["files"]
        if not (files and all(self._folder.own_checksum(name) == then for name, then in files.items())):
            if task.staging:
                return None
            files = {}
        self._checksums |= files | {record: found}
        return Outcome(
            stored["image"],
            scale=Scale(*stored["scale"]) if stored["scale"] else None,
            size=tuple(stored["size"]),
            sums={
                name: np.array(value) if isinstance(value, list) else value for name, value in stored["sums"].items()
            },
            flags=[Flag(**flag) for flag in stored["flags"]],
            tables=stored["tables"],
            pictures=[SavedPicture(**picture) for picture in stored["pictures"] if picture["file"] in files],
            files=list(files) if task.staging else [],
            fingerprint=Fingerprint(**stored["fingerprint"]),
            is_reused=True,
        )

    def reuse(self, task: Task, earlier: Outcome, now: Fingerprint | None) -> None:
        self._folder.keep({name: self._checksums[name] for name in (*earlier.files, _record_of(task))})
        if now != earlier.fingerprint:
            self._write_record(task, replace(earlier, fingerprint=now))

    def save(self, task: Task, outcome: Outcome) -> None:
        """A failure is not kept, since its cause may have gone by the next run."""
        if not outcome.error:
            self._checksums |= self._folder.place(outcome.files)
            self._write_record(task, outcome)

    def _write_record(self, task: Task, outcome: Outcome) -> None:
        record = asdict(outcome) | {"files": {name: self._checksums[name] for name in outcome.files}}
        self._folder.write({_record_of(task): json.dumps(record, default=lambda value: value.tolist()).encode()})

"""A results folder that is open in the app. Until someone unblinds, its images are known only by number."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from acinus.agreement.ratings import Results
from acinus.analyses import analysis_named
from acinus.analyses.base import Analysis, Job, Measurement, Row
from acinus.api import run_study
from acinus.errors import AcinusError, disk_errors
from acinus.images.annotations.reading import read_annotations
from acinus.images.files import RESULTS_MARKER
from acinus.images.image import Image
from acinus.images.opening import open_source
from acinus.images.source import UNCALIBRATED, Scale
from acinus.study.calibration import check_scale
from acinus.study.corrections import Corrections, unblinding_journal
from acinus.study.journal import append
from acinus.study.measuring import Progress
from acinus.study.options import StudyOptions
from acinus.study.runner import core_count

OPEN_IMAGES = 3


def shuffled_place(*parts: object) -> bytes:
    """A sort key that is the same every time, and says nothing of names or groups."""
    return hashlib.sha256(repr(parts).encode()).digest()


@dataclass
class OpenImage:
    image: Image
    memo: dict[Any, Any] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)
    measured: tuple[int, Measurement] | None = None  # With the revision that it shows.


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.results = Results.read(folder.absolute())
        self.folder = self.results.folder
        self._inputs = self.results.inputs
        self.names = sorted(self._inputs, key=shuffled_place)
        self.blinded = True
        self.fields: list[Row] = []  # To count by hand, once they are prepared.
        self._open: OrderedDict[int, OpenImage] = OrderedDict()
        self._opening = threading.Lock()

    @cached_property
    def analysis(self) -> Analysis:
        kind = analysis_named(self.results.run["analysis"])
        return kind(kind.settings_type.checked(self.results.run["settings"]))

    def name(self, number: int) -> str:
        if not 1 <= number <= len(self.names):
            raise AcinusError(f"There is no image {number}.")
        return self.names[number - 1]

    def entry(self, number: int) -> dict[str, Any]:
        return self._inputs[self.name(number)]

    def corrections(self, number: int) -> Corrections:
        return Corrections.of(self.folder, self.name(number))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One writer at a time, also among several apps on this folder."""
        with disk_errors(self.folder), FileLock(self.folder / RESULTS_MARKER / "review.lock"):
            yield

    def unblind(self, who: str) -> None:
        with self.writing():
            if self.blinded:
                append(unblinding_journal(self.folder), who=who)
                self.blinded = False

    def opened(self, number: int) -> OpenImage:
        with self._opening:
            if number not in self._open:
                entry = self.entry(number)
                scale = Scale(**entry["scale"]) if entry["scale"] else UNCALIBRATED
                self._open[number] = OpenImage(Image(open_source(Path(entry["path"]), entry["scene"]), scale))
            self._open.move_to_end(number)
            if len(self._open) > OPEN_IMAGES:
                self._open.popitem(last=False)
            return self._open[number]

    def measurement(self, number: int) -> Measurement:
        """As a run would give it now. Only what a correction touched is worked out again."""
        opened, annotations = self.opened(number), self.entry(number)["annotations"]
        with opened.lock:
            corrections = self.corrections(number)
            if not opened.measured or opened.measured[0] != len(corrections.records):
                if self.analysis.mpp_range and not opened.image.scale.is_known:
                    raise AcinusError("The image has no pixel size. Run the study again with one.")
                check_scale(opened.image, self.analysis)
                drawn = read_annotations(Path(annotations), opened.image.source) if annotations else []
                job = Job(opened.image, [*drawn, *corrections.regions()], core_count(None), memo=opened.memo)
                opened.measured = len(corrections.records), self.analysis.measure(job)
            return opened.measured[1]

    def repeat_run(self, output: Path, progress: Progress, **changes: Any) -> None:
        """Always on this computer. Only known settings pass, since the folder may be someone else's."""
        run = self.results.run
        values = self.analysis.settings.model_dump() | StudyOptions.checked(run["options"]).model_dump() | changes
        run_study(self.analysis.name, run["given"], output, notice=run["notice"], progress=progress, **values)

    def run_again(self, progress: Progress) -> None:
        self.repeat_run(self.folder, progress)
        if Results.read(self.folder).inputs.keys() != self._inputs.keys():
            raise AcinusError(
                "The results are up to date, but the study's images have changed. Start acinus review again."
            )
        self.results = Results.read(self.folder)

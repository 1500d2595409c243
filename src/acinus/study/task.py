"""Measuring one image of a study. This is what runs in a worker, on this computer or on a cluster."""

import traceback
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2

from acinus.analyses import analysis_named
from acinus.analyses.base import Analysis, Job, Measurement
from acinus.errors import AcinusError
from acinus.images.annotations.reading import read_annotations
from acinus.images.files import ImageFile, parts_of
from acinus.images.opening import decoder_errors, open_source
from acinus.images.regions import Region
from acinus.images.source import Scale, Source
from acinus.settings import Settings
from acinus.study.calibration import calibrated, check_scale
from acinus.study.fingerprint import Fingerprint, method_digest, stamp
from acinus.study.image_files import save_files
from acinus.study.outcome import Outcome
from acinus.watchdog import READ_TIMER


@dataclass(frozen=True)
class Task:
    """All its paths are absolute."""

    file: ImageFile
    analysis: str
    settings: Settings
    method: str  # From `method_digest`.
    scales: Sequence[Scale]
    annotations: Path | None
    corrections: Sequence[Region]
    staging: Path | None  # Where its files go, if anywhere.
    save_masks: bool
    read_timeout_s: float
    measured_content: str = ""  # An earlier run has the outcome for this content.

    def input_files(self) -> list[Path]:
        return [*parts_of(self.file), *([self.annotations] if self.annotations else [])]


def measure_source(
    analysis: Analysis, source: Source, scales: Sequence[Scale], drawn: Sequence[Region], threads: int
) -> tuple[Scale, Measurement]:
    image, flags = calibrated(source, scales, needs_scale=analysis.mpp_range is not None)
    check_scale(image, analysis)
    measurement = analysis.measure(Job(image, drawn, threads))
    measurement.flags[:0] = flags
    return image.scale, measurement


def run_task(task: Task, threads: int = 1) -> Outcome:
    """A fault in one image never stops the others. What would spoil them all is raised."""
    analysis, outcome = _prepare_worker(task), Outcome(task.file.name)
    try:
        _measure(task, analysis, outcome, threads)
    except AcinusError as error:
        problem = str(error)
    except MemoryError:
        problem = "The computer ran out of memory. Use fewer --workers."
    except OSError:
        raise  # The results cannot be written, which is no fault of this image.
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{error!r} in {Path(place.filename).name}, line {place.lineno}"
        problem = f"Acinus failed on this image ({fault}). Please report this."
    else:
        return outcome
    return Outcome(outcome.image, problem, outcome.scale, outcome.size)


def _prepare_worker(task: Task) -> Analysis:
    cv2.setNumThreads(1)  # Images and tiles are spread over the cores instead.
    READ_TIMER.seconds = task.read_timeout_s
    analysis = analysis_named(task.analysis)(task.settings)
    if method_digest(analysis) != task.method:
        raise AcinusError(
            "A worker has another version of Acinus, or of a model, than the one that this run began with. "
            "Give all computers the same, and start again."
        )
    if task.staging and not task.staging.is_dir():
        raise AcinusError("A worker cannot see the results folder. Put it on a disk that all computers share.")
    return analysis


def _measure(task: Task, analysis: Analysis, outcome: Outcome, threads: int) -> None:
    with decoder_errors():
        inputs = task.input_files()
        outcome.fingerprint = Fingerprint.of(inputs)
    if outcome.fingerprint.content == task.measured_content:
        outcome.is_reused = True
        return
    with closing(open_source(task.file.path, task.file.scene)) as source:
        outcome.scale = next(iter(task.scales), source.scale)
        outcome.size = source.levels[0].width, source.levels[0].height
        drawn = [*(read_annotations(task.annotations, source) if task.annotations else []), *task.corrections]
        _, measurement = measure_source(analysis, source, task.scales, drawn, threads)
        if task.staging:
            save_files(task.staging, measurement, outcome, task.save_masks, threads)
    with decoder_errors():
        if stamp(inputs) != outcome.fingerprint.stamp and Fingerprint.of(inputs).content != outcome.fingerprint.content:
            raise AcinusError("The file changed while it was measured. Run again when it is complete.")
    outcome.sums, outcome.flags, outcome.tables = measurement.sums, measurement.flags, measurement.tables

"""Measuring the images of a study: from the store where possible, and with and without corrections."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from acinus.analyses.base import Analysis, Flag
from acinus.study.cluster import run_on_cluster
from acinus.study.corrections import Corrections
from acinus.study.fingerprint import method_digest
from acinus.study.folder import ResultsFolder
from acinus.study.options import StudyOptions
from acinus.study.outcome import Outcome
from acinus.study.plan import Entry
from acinus.study.runner import Finished, run_locally
from acinus.study.store import OutcomeStore
from acinus.study.task import Task

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Measured:
    """Outcomes in the order of their images' names."""

    corrected: list[Outcome]
    automatic: list[Outcome]
    corrections: dict[str, Corrections]


def measure_entries(
    analysis: Analysis,
    options: StudyOptions,
    entries: Sequence[Entry],
    folder: ResultsFolder | None,
    scheduler: str | None,
    progress: Progress,
) -> Measured:
    entries = sorted(entries, key=lambda entry: entry.file.name)
    corrections = {
        e.file.name: Corrections.of(folder.root, e.file.name) if folder else Corrections([]) for e in entries
    }
    settings, method = analysis.portable_settings(), method_digest(analysis)
    tasks = [
        Task(
            entry.file,
            analysis.name,
            settings,
            method,
            entry.scales,
            entry.annotations.absolute() if entry.annotations else None,
            corrections[entry.file.name].regions(),
            folder.staging if folder else None,
            options.save_masks,
            options.read_timeout_s,
        )
        for entry in entries
    ]
    plain = [replace(task, corrections=[], staging=None) for task in tasks if task.corrections]

    def run(waiting: Sequence[Task]) -> Finished:
        return run_on_cluster(waiting, scheduler) if scheduler and waiting else run_locally(waiting, options.workers)

    outcomes = _resume([*tasks, *plain], run, OutcomeStore(folder) if folder else None, progress)
    automatic = {outcome.image: outcome for outcome in outcomes}  # The plain ones come last, and so win.
    corrected = [_disclosed(outcome, corrections[outcome.image]) for outcome in outcomes[: len(tasks)]]
    return Measured(
        corrected, list(automatic.values()), {image: own for image, own in corrections.items() if own.standing}
    )


def _disclosed(outcome: Outcome, corrections: Corrections) -> Outcome:
    if corrections.exclusion:
        return Outcome(
            outcome.image, f"Excluded: {corrections.exclusion}", outcome.scale, outcome.size, is_excluded=True
        )
    flag = Flag("corrected", "A person corrected this image's regions.", serious=False)
    return replace(outcome, flags=[*outcome.flags, flag]) if corrections.regions() else outcome


def _resume(
    tasks: Sequence[Task], run: Callable[[Sequence[Task]], Finished], store: OutcomeStore | None, progress: Progress
) -> list[Outcome]:
    """Where an image may have changed, its worker compares the content, so that slides are read side by side."""
    outcomes: dict[int, Outcome] = {}
    waiting: dict[int, Task] = {}
    for index, task in enumerate(tasks):
        if store and (earlier := store.earlier(task)) and earlier.fingerprint:
            outcomes[index] = earlier
            if earlier.fingerprint.surely_fits(task.input_files()):
                store.reuse(task, earlier, earlier.fingerprint)
            else:
                waiting[index] = replace(task, measured_content=earlier.fingerprint.content)
        else:
            waiting[index] = task
    indices, done = list(waiting), len(tasks) - len(waiting)
    progress(done, len(tasks))
    with closing(run(list(waiting.values()))) as finished:
        for count, (place, outcome) in enumerate(finished, done + 1):
            index = indices[place]
            if store and outcome.is_reused:
                store.reuse(tasks[index], outcomes[index], outcome.fingerprint)
            else:
                outcomes[index] = outcome
                if store:
                    store.save(tasks[index], outcome)
            progress(count, len(tasks))
    return [outcomes[index] for index in range(len(tasks))]

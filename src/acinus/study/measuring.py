"""Measuring the images of a study: from the store where possible, and with and without corrections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from acinus.analyses.base import Analysis, Flag
from acinus.study.corrections import Corrections
from acinus.study.folder import ResultsFolder
from acinus.study.options import StudyOptions
from acinus.study.plan import Entry
from acinus.study.runner import run_tasks
from acinus.study.store import OutcomeStore
from acinus.study.task import Outcome, Task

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
    progress: Progress,
) -> Measured:
    entries = sorted(entries, key=lambda entry: entry.file.name)
    corrections = {
        e.file.name: Corrections.of(folder.root, e.file.name) if folder else Corrections([]) for e in entries
    }
    staging = folder.staging.absolute() if folder else None
    tasks = [
        Task(e.file, analysis, e.scales, e.annotations, corrections[e.file.name].regions(), staging, options.save_masks)
        for e in entries
    ]
    plain = [replace(task, corrections=[], staging=None) for task in tasks if task.corrections]
    outcomes = _run(
        [*tasks, *plain], options.workers, OutcomeStore(folder, analysis.model_files()) if folder else None, progress
    )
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


def _run(tasks: Sequence[Task], workers: int | None, store: OutcomeStore | None, progress: Progress) -> list[Outcome]:
    keys = [store.key(task) if store else "" for task in tasks]
    done = {
        index: found
        for index, task in enumerate(tasks)
        if store and (found := store.load(keys[index], bool(task.staging)))
    }
    waiting = [index for index in range(len(tasks)) if index not in done]
    progress(len(done), len(tasks))
    for place, outcome in run_tasks([tasks[index] for index in waiting], workers):
        done[waiting[place]] = outcome
        if store:
            store.save(keys[waiting[place]], outcome)
        progress(len(done), len(tasks))
    return [done[index] for index in range(len(tasks))]

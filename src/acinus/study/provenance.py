"""run.json: what is needed to repeat a run."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from acinus.analyses.base import Analysis
from acinus.errors import AcinusError
from acinus.study.options import StudyOptions
from acinus.study.outcome import Outcome
from acinus.study.plan import Entry
from acinus.version import __version__

FORMAT_VERSION = 1


def describe_run(
    analysis: Analysis,
    options: StudyOptions,
    given: Sequence[Path],
    notice: str,
    entries: Sequence[Entry],
    outcomes: Sequence[Outcome],
) -> bytes:
    by_name = {outcome.image: outcome for outcome in outcomes}
    # Paths are absolute, so that the run can be repeated from any folder.
    named = {"samples": options.samples, "annotations": options.annotations}
    record = {
        "format_version": FORMAT_VERSION,
        "acinus_version": __version__,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "analysis": analysis.name,
        "main_measure": analysis.main_column.name,
        "given": [str(path.absolute()) for path in given],
        "notice": notice,
        "settings": analysis.portable_settings().model_dump(),
        "options": options.model_dump() | {name: str(Path(path).absolute()) for name, path in named.items() if path},
        "models": {kind: {"file": model.path.name, "sha256": model.sha256} for kind, model in analysis.models.items()},
        "inputs": [
            {
                "image": entry.file.name,
                "path": str(entry.file.path),
                "scene": entry.file.scene,
                "animal": entry.sample.animal,
                "group": entry.sample.group,
                "scale": scale._asdict() if (scale := by_name[entry.file.name].scale) else None,
                "size": by_name[entry.file.name].size,
                "measured": not by_name[entry.file.name].error,
                "flagged": bool(by_name[entry.file.name].warnings),
                "annotations": str(entry.annotations.absolute()) if entry.annotations else None,
            }
            for entry in entries
        ],
    }
    return json.dumps(record, indent=1).encode()


def read_run(folder: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads((folder / "run.json").read_bytes())
        is_newer = record["format_version"] > FORMAT_VERSION
        names = [] if is_newer else [Path(entry["image"]) for entry in record["inputs"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise AcinusError(
            f"{folder} is not the results folder of a finished run: it has no readable run.json."
        ) from error
    if is_newer:
        raise AcinusError(f"{folder} was written by a newer Acinus. Upgrade Acinus.")
    # Corrections are saved under an image's name, and the folder may be someone else's.
    if any(name.anchor or ".." in name.parts for name in names):
        raise AcinusError(f"The run.json in {folder} is damaged: an image's name leads out of the folder.")
    return record

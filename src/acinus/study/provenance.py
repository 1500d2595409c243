"""run.json: what is needed to repeat a run."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from acinus.analyses.base import Analysis
from acinus.errors import AcinusError
from acinus.models.file import checksum
from acinus.study.options import StudyOptions
from acinus.study.plan import Entry
from acinus.study.task import Outcome
from acinus.version import __version__

FORMAT_VERSION = 1


def _absolute(values: dict[str, Any], files: Iterable[Path | str | None]) -> dict[str, Any]:
    """So that the run can be repeated from any folder."""
    named = {Path(file) for file in files if file}
    return {key: str(Path(v).absolute()) if isinstance(v, str) and Path(v) in named else v for key, v in values.items()}


def describe_run(
    analysis: Analysis,
    options: StudyOptions,
    given: Sequence[Path],
    notice: str,
    entries: Sequence[Entry],
    outcomes: Sequence[Outcome],
) -> bytes:
    by_name = {outcome.image: outcome for outcome in outcomes}
    record = {
        "format_version": FORMAT_VERSION,
        "acinus_version": __version__,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "analysis": analysis.name,
        "main_measure": analysis.main_column.name,
        "given": [str(path.absolute()) for path in given],
        "notice": notice,
        "settings": _absolute(analysis.settings.model_dump(), analysis.model_files().values()),
        "options": _absolute(options.model_dump(), (options.samples, options.annotations)),
        "models": {
            role: {"file": path.name, "sha256": checksum(path)} for role, path in analysis.model_files().items()
        },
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
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise AcinusError(
            f"{folder} is not the results folder of a finished run: it has no readable run.json."
        ) from error
    if is_newer:
        raise AcinusError(f"{folder} was written by a newer Acinus. Upgrade Acinus.")
    return record

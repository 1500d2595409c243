"""Append-only records of what people did. An entry is on disk when `append` returns."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from acinus.errors import AcinusError

FORMAT_VERSION = 1
Record = dict[str, Any]


def read_journal(path: Path) -> list[Record]:
    """A last line that a crash cut short was never confirmed, and is left out."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    try:
        records: list[Record] = [json.loads(line) for line in lines]
        is_newer = any(record["format_version"] > FORMAT_VERSION for record in records)
    except (ValueError, KeyError, TypeError) as error:
        raise AcinusError(f"{path} is damaged ({error}). Restore it from a backup.") from error
    if is_newer:
        raise AcinusError(f"{path} was written by a newer Acinus. Upgrade Acinus.")
    return records


def append(path: Path, **fields: Any) -> None:
    record = {"format_version": FORMAT_VERSION, "when": datetime.now(UTC).isoformat(timespec="seconds"), **fields}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.truncate(path.read_bytes().rfind(b"\n") + 1)
        file.write(json.dumps(record, allow_nan=False).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())

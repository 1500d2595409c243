"""Slides that are stored as a small index with their pixels in other files."""

import re
from pathlib import Path

MAX_INDEX_BYTES = 1_000_000
HAMAMATSU_ENTRY = re.compile(r"^\s*(?:ImageFile[^=\n]*|MapFile|OptimisationFile|MacroImage)\s*=(.+)$", re.MULTILINE)


def side_files(path: Path) -> list[Path]:
    """Those that exist."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".mrxs":
            named = list(path.with_suffix("").iterdir())
        elif suffix in (".vms", ".vmu"):
            with path.open(encoding="utf-8", errors="replace") as index:
                named = [path.parent / name.strip() for name in HAMAMATSU_ENTRY.findall(index.read(MAX_INDEX_BYTES))]
        else:
            return []
        return sorted({file for file in named if file.is_file() and not file.name.startswith(".")})
    except OSError:  # Reported when the slide is opened.
        return []

"""Telling whether an image, or the way of measuring it, is the same as before."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from acinus.analyses.base import Analysis
from acinus.models.file import checksum

COARSEST_FILE_CLOCK_NS = 2 * 10**9


def digest(*facts: object) -> str:
    """Short enough for a file's name on Windows."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


@cache
def _program() -> str:
    """The code itself, since a version number can stay the same while the code changes."""
    return digest(sorted(path.read_text("utf-8") for path in Path(__file__).parent.parent.rglob("*.py")))


def method_digest(analysis: Analysis) -> str:
    """Of the program, the settings, and the models wherever they lie."""
    settings = analysis.settings.model_dump(exclude=set(analysis.model_settings()))
    return digest(_program(), analysis.name, settings, {kind: model.sha256 for kind, model in analysis.models.items()})


def stamp(paths: Sequence[Path]) -> str:
    """Quick to take, and any write changes it."""
    return digest([(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in map(Path.stat, paths)])


@dataclass(frozen=True)
class Fingerprint:
    """The content decides. The stamp only saves reading it again."""

    content: str
    stamp: str
    is_settled: bool  # A file that was just written could change again within one tick of its clock.

    @classmethod
    def of(cls, paths: Sequence[Path]) -> "Fingerprint":
        is_settled = all(abs(time.time_ns() - path.stat().st_mtime_ns) > COARSEST_FILE_CLOCK_NS for path in paths)
        return cls(stamp=stamp(paths), is_settled=is_settled, content=digest(*map(checksum, paths)))

    def surely_fits(self, paths: Sequence[Path]) -> bool:
        return self.is_settled and all(path.exists() for path in paths) and self.stamp == stamp(paths)

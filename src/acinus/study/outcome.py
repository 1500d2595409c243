"""What is left of one image's measurement: plain values, which travel between processes and are stored."""

from dataclasses import dataclass, field
from typing import Any

from acinus.analyses.base import Flag, Row
from acinus.analyses.overlays import Legend
from acinus.images.source import Scale
from acinus.study.fingerprint import Fingerprint


@dataclass(frozen=True)
class SavedPicture:
    file: str
    caption: str
    width_um: float
    legend: Legend
    wide: bool


@dataclass
class Outcome:
    image: str
    error: str = ""
    scale: Scale | None = None
    size: tuple[int, int] | None = None
    sums: dict[str, Any] = field(default_factory=dict)
    flags: list[Flag] = field(default_factory=list)
    tables: dict[str, list[Row]] = field(default_factory=dict)
    pictures: list[SavedPicture] = field(default_factory=list)
    is_excluded: bool = False
    files: list[str] = field(default_factory=list)  # Below the results folder.
    fingerprint: Fingerprint | None = None
    is_reused: bool = False  # From an earlier run.

    @property
    def status(self) -> str:
        return "excluded" if self.is_excluded else "failed" if self.error else "ok"

    @property
    def warnings(self) -> str:
        return self.error or " ".join(flag.message for flag in self.flags if flag.serious)

"""What a person changed in an image's result. It is kept apart from all that is computed, and never removed."""

from dataclasses import dataclass
from pathlib import Path

from shapely.geometry import shape

from acinus.analyses.base import Row
from acinus.images.regions import Region, valid_area
from acinus.study.journal import Record, read_journal

FOLDER = "corrections"


def journal_of(results: Path, image: str) -> Path:
    return results / FOLDER / f"{image}.jsonl"


def unblinding_journal(results: Path) -> Path:
    return results / FOLDER / "unblinding.log"


@dataclass(frozen=True)
class Corrections:
    records: list[Record]

    @classmethod
    def of(cls, results: Path, image: str) -> "Corrections":
        return cls(read_journal(journal_of(results, image)))

    @property
    def standing(self) -> list[Record]:
        """Those that were not undone."""
        kept: list[Record] = []
        for record in self.records:
            kept = kept[:-1] if record["action"] == "undo" else [*kept, record]
        return kept

    def regions(self, *actions: str) -> list[Region]:
        """In the order in which they were made, so a later one wins. Accepting a region changes no pixel."""
        chosen = (record for record in self.standing if record["action"] in (actions or ("draw", "relabel", "reject")))
        return [Region(record["name"], valid_area(shape(record["geometry"]))) for record in chosen]

    @property
    def exclusion(self) -> str:
        """The reason why the image is left out, if it is."""
        last = [record for record in self.standing if record["action"] in ("exclude", "include")][-1:]
        return "".join(record.get("reason", "") for record in last)

    def rows(self) -> list[Row]:
        names = "who", "when", "action", "name", "reason"
        return [
            {name: record.get(name, "") for name in names} | {"blinded": "yes" if record["blinded"] else "no"}
            for record in self.standing
        ]

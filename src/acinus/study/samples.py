"""The sample sheet: which animal and group each image belongs to."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from acinus.errors import AcinusError
from acinus.images.annotations.matching import spellings
from acinus.study.sheets import SheetRow, column_name, read_sheet

LISTED = 5
LIKE_MPP = re.compile(r"mpp_.*|pixel_size.*|(um|microns?|micromet(er|re)s?)_(per_)?(px|pixel)")


@dataclass(frozen=True)
class Sample:
    animal: str = ""
    group: str = ""
    label: str = ""
    mpp: float | None = None
    lung_volume_ml: float | None = None
    factors: dict[str, str] = field(default_factory=dict)


class ImageNames:
    """Finds the images that a cell means, however much of the path it gives."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact: dict[str, list[str]] = defaultdict(list)
        self._loose: dict[str, list[str]] = defaultdict(list)
        for name in names:
            tidy = " ".join(unicodedata.normalize("NFC", name).split())
            for spelling in spellings(tidy):
                self._loose[spelling].append(name)
                if spelling.count("/") == name.count("/"):
                    self._exact[spelling].append(name)

    def meant_by(self, row: SheetRow) -> list[str]:
        """One image, all the scenes of one file, or none."""
        # Windows copies a path with quotes around it.
        path = row["image"].strip('"').casefold().replace("\\", "/")
        parts = [part for part in path.split("/") if part not in ("", ".")]
        found = self._named(parts)
        if len(found) > 1:
            raise row.error(f"{row['image']} could mean {listed(sorted(found))}. Write its folder and extension.")
        if found or not parts:
            return found
        scenes: list[str] = []
        while more := self._named([*parts[:-1], f"{parts[-1]}#{len(scenes) + 1}"]):
            if len(more) > 1:
                raise row.error(f"{row['image']} could mean {listed(sorted(more))}. Write its folder and extension.")
            scenes += more
        return scenes

    def _named(self, parts: Sequence[str]) -> list[str]:
        written = "/".join(parts)
        # Folders above the input folder may be written too. A different folder below it is another image.
        tails = ("/".join(parts[start:]) for start in range(1, len(parts)))
        return (
            self._exact.get(written) or self._loose.get(written) or next(filter(None, map(self._exact.get, tails)), [])
        )


def look_alike(name: str) -> str:
    """The same for names that differ only as a spreadsheet or a typist changes them."""
    plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
    return plain.lstrip("0") if plain.isdigit() else plain


def listed(items: Sequence[str]) -> str:
    return ", ".join(items[:LISTED]) + (f" and {len(items) - LISTED} more" if len(items) > LISTED else "")


def read_samples(path: Path, image_names: Sequence[str], factors: Sequence[str] = ()) -> dict[str, Sample]:
    """A sample for every image, in the sheet's order. Anything doubtful stops the run before it starts."""
    rows = read_sheet(path, ["image"])
    factors = [column_name(factor) for factor in factors]
    for factor in factors:
        if factor not in rows[0].cells:
            raise AcinusError(f"{path.name} has no column {factor}. Its columns are: {', '.join(rows[0].cells)}.")
    if "mpp" not in rows[0].cells and (like := next(filter(LIKE_MPP.fullmatch, rows[0].cells), None)):
        raise AcinusError(
            f"{path.name} has a column {like}. If it holds micrometres per pixel, name it mpp. If not, delete it."
        )
    _check_text_columns(rows, factors)
    by_image = _rows_by_image(path, rows, image_names)
    samples = {name: _sample(row, factors) for name, row in by_image.items()}
    return _with_animal_facts(samples, by_image)


def _sample(row: SheetRow, factors: Sequence[str]) -> Sample:
    levels = {factor: row[factor] for factor in factors}
    group = row["group"] or " ".join(levels.values())
    return Sample(row["animal"], group, row["label"], row.positive("mpp"), row.positive("lung_volume_ml"), levels)


def _check_text_columns(rows: Sequence[SheetRow], factors: Sequence[str]) -> None:
    used = [
        column
        for column in ("animal", "group", "label", *factors)
        if column in factors or any(row[column] for row in rows)
    ]
    if "animal" not in used and ("group" in used or factors):
        raise AcinusError(
            f"{rows[0].file} gives groups but no animals. Groups are compared by animal, so fill in a column named "
            "animal."
        )
    for column in ("image", *used):
        seen: dict[str, SheetRow] = {}
        for row in rows:
            if not row[column]:
                raise row.error(f"{column} is empty. Fill it in on every row.")
            first = seen.setdefault(look_alike(row[column]), row)
            if column != "image" and first[column] != row[column]:
                raise row.error(
                    f"{column} is {row[column]!r}, but row {first.number} has {first[column]!r}. "
                    "Spell them alike if they are the same, or more differently if they are not."
                )


def _rows_by_image(path: Path, rows: Sequence[SheetRow], image_names: Sequence[str]) -> dict[str, SheetRow]:
    names, by_image, strays = ImageNames(image_names), dict[str, SheetRow](), []
    for row in rows:
        meant = names.meant_by(row)
        if not meant:
            strays.append(f"{row['image']} (row {row.number})")
        for name in meant:
            if by_image.setdefault(name, row).cells != row.cells:
                raise row.error(f"{name} is already on row {by_image[name].number}. Give each image one row.")
    problems = [f"{path.name} names images that are not among the inputs: {listed(strays)}."] if strays else []
    if missing := [name for name in image_names if name not in by_image]:
        problems.append(f"{path.name} has no row for {listed(missing)}.")
    if problems:
        raise AcinusError(" ".join(problems) + " Give each image one row.")
    return by_image


def _with_animal_facts(samples: dict[str, Sample], rows: dict[str, SheetRow]) -> dict[str, Sample]:
    """An animal has one group and one lung volume. The volume may be written on just one of its rows."""
    first: dict[tuple[str, str], tuple[object, SheetRow]] = {}
    for name, sample in samples.items():
        facts = {"group": sample.group, **sample.factors, "lung_volume_ml": sample.lung_volume_ml}
        for column, value in facts.items():
            if sample.animal and value is not None:
                earlier, row = first.setdefault((sample.animal, column), (value, rows[name]))
                if earlier != value:
                    raise rows[name].error(
                        f"animal {sample.animal} has {column} {value}, but {earlier} on row {row.number}. "
                        "If they are two animals, give them different names."
                    )
    volumes = {
        sample.animal: sample.lung_volume_ml for sample in samples.values() if sample.animal and sample.lung_volume_ml
    }
    return {
        name: replace(sample, lung_volume_ml=volumes.get(sample.animal, sample.lung_volume_ml))
        for name, sample in samples.items()
    }

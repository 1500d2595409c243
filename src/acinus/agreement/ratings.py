"""Raters' sheets and a results folder, as tables with a row for each subject and a column for each rater."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from acinus.errors import AcinusError
from acinus.images.annotations.matching import spellings
from acinus.study.provenance import read_run
from acinus.study.samples import ImageNames, look_alike
from acinus.study.sheets import SheetRow, read_sheet

PROGRAM = "Acinus"
VERDICTS = dict.fromkeys(("accepted", "accept", "a"), 0.0) | dict.fromkeys(("rejected", "reject", "r"), 1.0)
LARGEST_COUNT = 200
SUMMARY_ROWS = ("total", "sum", "mean", "average", "median", "sd", "sem")


@dataclass(frozen=True)
class Results:
    folder: Path
    run: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "Results":
        return cls(folder, read_run(folder))

    @property
    def inputs(self) -> dict[str, dict[str, Any]]:
        return {entry["image"]: entry for entry in self.run["inputs"]}

    def rows(self, table: str) -> list[SheetRow]:
        if table == "fields" and self.run["settings"].get("protocol") != "guideline":
            raise AcinusError(f"The results in {self.folder} have no fields. Make them with --protocol guideline.")
        return read_sheet(self.folder / f"{table}.csv", ["image", "animal"])


@dataclass(frozen=True)
class Ratings:
    unit: str  # field, image or animal.
    measures: dict[str, pd.DataFrame]
    measure_of_results: str = ""


def rater_names(paths: Sequence[Path]) -> list[str]:
    stems = [path.resolve().stem for path in paths]
    if len({path.resolve() for path in paths}) < len(paths):
        raise AcinusError("The same rater is given twice.")
    return stems if len(set(stems)) == len(stems) else [path.as_posix() for path in paths]


def read_ratings(
    paths: Sequence[Path], sheets: Sequence[list[SheetRow]], results: Results | None, measure: str | None
) -> Ratings:
    default = results.run["main_measure"] if results else None
    layouts = {_layout(rows[0], measure or default) for rows in sheets}
    if len(layouts) > 1:
        raise AcinusError("The sheets have different columns. Give all of them the same ones.")
    ((unit, column),) = layouts
    own = results.rows(f"{unit}s") if results else []
    subjects = _Subjects(unit, own, [row for rows in sheets for row in rows])
    found: dict[str, dict[str, dict[Hashable, float]]] = defaultdict(lambda: defaultdict(dict))
    seen: dict[tuple[str, Hashable], SheetRow] = {}
    spelled: dict[str, str] = {}
    for name, rows in zip(rater_names(paths), sheets, strict=True):
        for row in rows:
            if "rater" in row.cells and not row["rater"]:
                raise row.error("rater is empty. Fill it in on every row.")
            rater, subject = row["rater"] or name, subjects.key(row)
            rater = spelled.setdefault(look_alike(rater) if row["rater"] else rater.casefold(), rater)
            if results and rater == PROGRAM:
                raise row.error(f"the name {PROGRAM} is taken by the results. Rename this rater.")
            values, earlier = _values(row, unit, column), seen.setdefault((rater, subject), row)
            if values != _values(earlier, unit, column):
                raise row.error(f"{rater} already rated this {unit} in {earlier.file}, row {earlier.number}.")
            for what, value in values.items():
                found[what][rater][subject] = value
    compared = "" if unit == "field" or not own else measure or (str(default) if column == "value" else column)
    if compared and compared not in own[0].cells:
        raise AcinusError(f"The results have no column {compared}. Name one with --measure.")
    rated = {subject for _, subject in seen}
    for row in own:
        if (subject := subjects.key(row)) in rated:
            for what, value in _values(row, unit, column, compared).items():
                found[what][PROGRAM][subject] = value
    if len({rater for by_rater in found.values() for rater in by_rater}) < 2:
        raise AcinusError("Agreement needs values from two raters, or from one and --results.")
    return Ratings(unit, {what: pd.DataFrame(by_rater).sort_index() for what, by_rater in found.items()}, compared)


def _layout(row: SheetRow, measure: str | None) -> tuple[str, str]:
    """What a row is about, and the column that holds its value."""
    if "field" in row.cells and "image" in row.cells and {"verdict", "count"} & row.cells.keys():
        return "field", "count"
    for column in ("value", "grade", measure):
        if column and column in row.cells:
            return "image" if "image" in row.cells else "animal", column
    raise AcinusError(
        f"{row.file} needs the columns image, field, verdict and count; or image or animal, with value or grade. "
        "Give each rater a sheet, or add a column named rater."
    )


def _values(row: SheetRow, unit: str, column: str, read_from: str = "") -> dict[str, float]:
    value = row.value(read_from or column)
    if unit != "field":
        return {} if value is None else {column: value}
    verdict = row["verdict"].casefold()
    if verdict and verdict not in VERDICTS:
        raise row.error(f"verdict is {row['verdict']!r}. Write accepted or rejected.")
    if VERDICTS.get(verdict):
        if value:
            raise row.error("a rejected field has a count. Empty the count, or accept the field.")
        return {"verdict": 1.0}
    if value is None:
        return {"verdict": 0.0} if verdict else {}
    if not value.is_integer() or not 0 <= value <= LARGEST_COUNT:
        raise row.error(f"count is {row['count']}, but must be a whole number from 0 to {LARGEST_COUNT}.")
    return {"verdict": 0.0, "count": value}


class _Subjects:
    """Gives the same key to the same field, image or animal, however a sheet spells it."""

    def __init__(self, unit: str, own: Sequence[SheetRow], raters: Sequence[SheetRow]) -> None:
        self.unit, self.column = unit, "animal" if unit == "animal" else "image"
        self.checked = bool(own)
        self.animals = {row["animal"].casefold(): row["animal"] for row in own or raters}
        self.spelled: dict[str, SheetRow] = {}
        self.fields = {(row["image"], row.value("field")) for row in own}
        names = {row["image"].replace("\\", "/").casefold(): row["image"].replace("\\", "/") for row in own or raters}
        if not own:  # Keep the fullest spelling of each image.
            shorter = {form for name in names for form in spellings(name) if form != name}
            names = {key: name for key, name in names.items() if key not in shorter}
        self.images = ImageNames(names.values())

    def key(self, row: SheetRow) -> Hashable:
        if not row[self.column]:
            raise row.error(f"{self.column} is empty. Fill it in on every row.")
        if not self.checked:
            self._check_name(row)
        names = (
            self.images.meant_by(row) if self.column == "image" else [self.animals.get(row["animal"].casefold(), "")]
        )
        if len(names) != 1 or not names[0]:
            raise row.error(f"the results have no {self.column} {row[self.column]}.")
        if self.unit != "field":
            return names[0]
        field = row.value("field")
        if field is None or not field.is_integer() or (self.checked and (names[0], field) not in self.fields):
            raise row.error(f"{names[0]} has no field {row['field']!r}. Use the numbers in the results' fields.csv.")
        return names[0], int(field)

    def _check_name(self, row: SheetRow) -> None:
        """Without results to look a name up in, any text would pass for a subject."""
        name = row[self.column]
        if name.casefold().rstrip(":") in SUMMARY_ROWS:
            raise row.error(f"{name} looks like a summary of the other rows. Delete this row.")
        first = self.spelled.setdefault(look_alike(name), row)
        if first[self.column].casefold() != name.casefold():
            raise row.error(
                f"{self.column} is {name}, but {first.file}, row {first.number} has {first[self.column]}. "
                "Spell them alike if they are the same, or more differently if they are not."
            )

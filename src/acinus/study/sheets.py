"""Spreadsheets as people save them: CSV or Excel, with titles, empty rows and stray spaces."""

import csv
import io
import math
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from acinus.errors import AcinusError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
DELIMITERS = ",;\t|"
MAX_BYTES = 200_000_000
MAX_ROWS = 500_000
MAX_TITLE_ROWS = 50
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "-")
# Excel would run a cell that starts with one of these, so tables are written with an apostrophe before it.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class SheetRow:
    file: str
    number: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, problem: str) -> AcinusError:
        return AcinusError(f"{self.file}, row {self.number}: {problem}")

    def value(self, column: str) -> float | None:
        """A comma is a decimal comma. Nothing that Acinus reads runs into thousands."""
        text = self[column].replace("−", "-")
        if text.casefold() in NO_VALUE:
            return None
        if not NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise self.error(f"{column} is {text!r}, which is not a number. Write it without a unit, like 0.5.")
        return value

    def positive(self, column: str) -> float | None:
        value = self.value(column)
        if value is not None and value <= 0:
            raise self.error(f"{column} is {self[column]}, but must be above 0.")
        return value


def column_name(heading: str) -> str:
    """`Lung volume (ml)` is `lung_volume_ml`."""
    return re.sub(r"\W+", "_", heading.casefold().replace("μ", "u")).strip("_")


def read_sheet(path: Path, key_columns: Sequence[str]) -> list[SheetRow]:
    """The rows below the first one that names a key column."""
    try:
        if path.stat().st_size > MAX_BYTES or _unpacked_size(path) > MAX_BYTES:
            raise AcinusError(f"{path.name} is larger than the limit of {MAX_BYTES // 10**6} MB.")
        is_workbook = path.suffix.lower() in WORKBOOKS
        found = {
            name: rows
            for name, table in (_worksheets(path) if is_workbook else _splittings(path))
            if (rows := _below_header(path.name, table, key_columns)) is not None
        }
    except AcinusError:
        raise
    except OSError as error:
        raise AcinusError(f"The sheet {path} cannot be opened: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise AcinusError(f"{path.name} is not UTF-8 text. Save it as an Excel workbook, or as 'CSV UTF-8'.") from error
    except Exception as error:
        raise AcinusError(f"{path.name} cannot be read as a sheet ({error}). Save it again as xlsx or CSV.") from error
    if not found:
        raise AcinusError(
            f"{path.name} has no column named {' or '.join(key_columns)}. Put the names in a row at the top."
        )
    if is_workbook and len(found) > 1:
        raise AcinusError(f"{path.name} has such a table on several worksheets ({', '.join(found)}). Keep one.")
    rows = next(iter(found.values()))
    if not rows:
        raise AcinusError(f"{path.name} has no rows below its header.")
    return rows


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return 0
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _worksheets(path: Path) -> Iterator[tuple[str, Iterable[Sequence[object]]]]:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as workbook:
        for name in workbook.sheet_names:
            yield (
                name,
                workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False, nrows=MAX_ROWS + MAX_TITLE_ROWS + 1
                ),
            )


def _splittings(path: Path) -> Iterator[tuple[str, Iterable[Sequence[object]]]]:
    """The text split at each delimiter. Only the right one shows the header."""
    text = path.read_text("utf-8-sig")
    if "\0" in text:
        raise UnicodeDecodeError("utf-8", b"", 0, 0, "null character")
    for delimiter in DELIMITERS:
        yield delimiter, csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _text(cell: object) -> str:
    text = str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
    text = " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text


def _below_header(file: str, table: Iterable[Sequence[object]], key_columns: Sequence[str]) -> list[SheetRow] | None:
    numbered = enumerate(([_text(cell) for cell in row] for row in table), 1)
    for _, headings in islice(numbered, MAX_TITLE_ROWS):
        names = [column_name(heading) for heading in headings]
        if any(key in names for key in key_columns):
            break
    else:
        return None
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise AcinusError(f"{file} has two columns named {twice[0]}. Keep one.")
    rows = []
    for number, cells in numbered:
        row = SheetRow(
            file,
            number,
            {name: cell for name, cell in zip(names, cells + [""] * len(names), strict=False) if name},
        )
        if any(cells[len(names) :]):
            raise row.error("it has more cells than the header. Put quotes around any cell that holds a comma.")
        if any(row.cells.values()) and cells != headings:
            rows.append(row)
        if len(rows) > MAX_ROWS:
            raise AcinusError(f"{file} has more than the limit of {MAX_ROWS:,} rows.")
    return rows

"""Spreadsheets as people save them: CSV or Excel, with titles, empty rows and stray spaces."""

import csv
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise, repeat
from pathlib import Path

from acinus.errors import AcinusError
from acinus.study.sheets.limits import MAX_TITLE_ROWS, TooLargeError, check_bytes, check_cells, check_extent

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
DELIMITERS = ",;\t|"
MOST_LINES = 1_048_576  # Excel may save all of its rows, even the empty ones.
LAST_LINE = "\x1a"
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
NEVER_THOUSANDS = ("mpp", "lung_volume_ml")
NO_VALUE = ("", "na", "n/a", "nan", "-")
# Spreadsheets' errors, which CSV holds in the program's own language.
CELL_ERROR = re.compile(r"#\S+[!?]|#N/[ADB]|#NV|#GETTING_DATA|##+|Err:\d+")
# Excel would run a cell that starts with one of these, so tables are written with an apostrophe before it.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class SheetRow:
    file: str
    number: int
    cells: dict[str, str]
    # Those that the sheet's numbers leave no doubt about. Shared by its rows.
    decimal_marks: set[str] = field(default_factory=set, compare=False)

    def __getitem__(self, column: str) -> str:
        text = self.cells.get(column, "")
        if CELL_ERROR.fullmatch(text):
            raise self.error(
                f"{column} is {text}, a formula without a result. Mend it, or open the sheet and save it again."
            )
        return text

    def error(self, problem: str) -> AcinusError:
        return AcinusError(f"{self.file}, row {self.number}: {problem}")

    def value(self, column: str) -> float | None:
        text = self[column].replace("−", "-")
        if text.casefold() in NO_VALUE:
            return None
        if not NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise self.error(
                f"{column} is {text!r}, which is not a plain number. Write it like 1234.5, without a unit."
            )
        doubtful = None if column in NEVER_THOUSANDS else MAYBE_THOUSANDS.fullmatch(text)
        if doubtful and doubtful[1] not in (self.decimal_marks or "."):
            whole = text.replace(doubtful[1], "")
            raise self.error(f"{column} is {text}, which could mean {whole} or {value}. Write {whole}, or {text}0.")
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
        check_bytes(path.stat().st_size)
        is_workbook = path.suffix.lower() in WORKBOOKS
        found = {
            name: rows
            for name, table in (_worksheets(path) if is_workbook else _splittings(path))
            if (rows := _below_header(path.name, table, key_columns, "" if is_workbook else name)) is not None
        }
    except AcinusError:
        raise
    except TooLargeError as error:
        raise AcinusError(
            f"{path.name} is larger than the limit of {error}. If it looks small, copy its table into a new file."
        ) from error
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


def _worksheets(path: Path) -> Iterator[tuple[str, Iterable[Sequence[object]]]]:
    from acinus.study.sheets.workbooks import worksheets

    return worksheets(path)


def _splittings(path: Path) -> Iterator[tuple[str, Iterable[Sequence[object]]]]:
    """The text split at each delimiter. Only the right one shows the header."""
    _check_text(path.read_bytes())
    for delimiter in DELIMITERS:
        yield delimiter, _split(path, delimiter)


def _check_text(data: bytes) -> None:
    if b"\0" in data:
        raise UnicodeDecodeError("utf-8", b"", 0, 0, "null character")
    check_cells(max(map(data.count, DELIMITERS.encode())))
    if (lines := max(data.count(b"\n"), data.count(b"\r"))) > MOST_LINES:
        check_extent(lines, 1)


def _split(path: Path, delimiter: str) -> Iterator[list[str]]:
    """A quote that is never closed would swallow the rows below it. Then it also swallows LAST_LINE."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.reader(chain(file, [LAST_LINE]), delimiter=delimiter, skipinitialspace=True)
        for number, row in enumerate(rows, 1):
            if row == [LAST_LINE]:
                continue
            if row and row[-1].endswith(LAST_LINE):
                raise _OpenQuoteError(number)
            yield row


class _OpenQuoteError(csv.Error):
    pass


def _text(cell: object) -> str:
    if cell == "":
        return ""
    text = str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
    text = " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text


def _below_header(
    file: str, table: Iterable[Sequence[object]], key_columns: Sequence[str], delimiter: str
) -> list[SheetRow] | None:
    numbered = enumerate(map(_texts, table), 1)
    headings = _header(numbered, key_columns)
    if headings is None:
        return None
    names = [column_name(heading) for heading in headings]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise AcinusError(f"{file} has two columns named {twice[0]}. Keep one.")
    rows: list[SheetRow] = []
    marks: set[str] = set()
    try:
        for number, cells in numbered:
            if not any(cells) or cells == headings:
                continue
            named = {name: cell for name, cell in zip(names, chain(cells, repeat("")), strict=False) if name}
            row = SheetRow(file, number, named, marks)
            if any(cells[len(names) :]) or (delimiter == "," and len(cells) > len(names) and _has_split_number(cells)):
                raise row.error("it has more cells than the header. Put quotes around any cell that holds a comma.")
            if any(named.values()):
                rows.append(row)
                marks.update(_decimal_marks(cells))
                check_extent(len(rows) + MAX_TITLE_ROWS, len(names))
    except _OpenQuoteError as error:
        raise AcinusError(f'{file}, row {error}: a quote (") is opened but never closed.') from error
    if delimiter == ";" and not marks:  # Spreadsheets use semicolons where the comma is the decimal mark.
        marks.update(",.")
    return rows


def _texts(row: Sequence[object]) -> list[str]:
    check_extent(1, len(row))
    return [_text(cell) for cell in row]


def _header(numbered: Iterator[tuple[int, list[str]]], key_columns: Sequence[str]) -> list[str] | None:
    with suppress(csv.Error):  # Split at the wrong delimiter, the quotes need not pair up.
        for _, headings in islice(numbered, MAX_TITLE_ROWS):
            if any(column_name(heading) in key_columns for heading in headings):
                return headings
    return None


def _has_split_number(cells: Sequence[str]) -> bool:
    return any(whole.isdigit() and fraction.isdigit() for whole, fraction in pairwise(cells))


def _decimal_marks(cells: Sequence[str]) -> Iterator[str]:
    for cell in cells:
        for mark in ".,":
            if mark in cell and NUMBER.fullmatch(cell) and not MAYBE_THOUSANDS.fullmatch(cell):
                yield mark

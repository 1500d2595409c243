"""A pass over a workbook's XML before it is loaded.

The loader sets aside memory for the whole rectangle of used cells, and ends the process if it gets none. It also
knows nothing of number formats, or of formulas that were never worked out.
"""

import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

from acinus.study.sheets.limits import check_bytes, check_cells, check_extent

UNCALCULATED = "#UNCALCULATED!"
ZERO_PADDED = re.compile(r"0{2,20}")
PADDED_NUMBER = re.compile(r"0\d+")
CELL_NAME = re.compile(r"\$?([A-Z]+)\$?(\d+)")
Attributes = dict[str, str]


@dataclass
class Extras:
    """By row, then column, from 0."""

    shown: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))  # Where it isn't the value.
    merged_down_to: dict[int, dict[int, int]] = field(default_factory=lambda: defaultdict(dict))


def scan_workbook(path: Path) -> dict[str, Extras]:
    """By worksheet."""
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        parts = {name.replace("\\", "/").casefold(): name for name in archive.namelist()}
        if "content.xml" in parts:
            tables = _OpenDocument()
            tables.scan(archive, parts["content.xml"])
            return tables.extras
        book = _ExcelBook()
        for part in ("workbook.xml", "_rels/workbook.xml.rels", "styles.xml", "sharedstrings.xml"):
            if f"xl/{part}" in parts:
                book.scan(archive, parts[f"xl/{part}"])
        extras = {}
        for name, link in book.sheets.items():
            sheet = _ExcelSheet(book)
            sheet.scan(archive, parts["xl/" + book.targets[link].casefold().removeprefix("/").removeprefix("xl/")])
            extras[name] = sheet.extras
        return extras


class _Scanner:
    """Streams XML, since a tree of a large sheet would take gigabytes."""

    def scan(self, archive: zipfile.ZipFile, part: str) -> None:
        parser = expat.ParserCreate()
        parser.StartDoctypeDeclHandler = self._refuse_entities
        parser.StartElementHandler = lambda tag, attributes: self.start(tag.rpartition(":")[2], attributes)
        parser.EndElementHandler = lambda tag: self.end(tag.rpartition(":")[2])
        parser.CharacterDataHandler = self.text
        with archive.open(part) as file:
            parser.ParseFile(file)

    def _refuse_entities(self, *_: object) -> NoReturn:
        raise ValueError("it defines XML entities")

    def start(self, tag: str, attributes: Attributes) -> None: ...

    def end(self, tag: str) -> None: ...

    def text(self, text: str) -> None: ...


class _ExcelBook(_Scanner):
    def __init__(self) -> None:
        self.sheets: dict[str, str] = {}
        self.targets: dict[str, str] = {}
        self.digits: list[int] = []  # That each style pads a number to.
        self.string_lengths: list[int] = []
        self.cells = self.characters = 0  # Of the worksheets so far.
        self._formats: dict[str, int] = {}
        self._in_styles = False

    def start(self, tag: str, attributes: Attributes) -> None:
        if tag == "si":
            self.string_lengths.append(0)
            check_cells(len(self.string_lengths))
        elif tag == "sheet":
            self.sheets[attributes["name"]] = next(value for key, value in attributes.items() if key.endswith(":id"))
        elif tag == "Relationship":
            self.targets[attributes["Id"]] = attributes["Target"]
        elif tag == "numFmt" and not self.digits and ZERO_PADDED.fullmatch(attributes.get("formatCode", "")):
            self._formats[attributes["numFmtId"]] = len(attributes["formatCode"])
        elif tag == "cellXfs":
            self._in_styles = True
        elif tag == "xf" and self._in_styles:
            self.digits.append(self._formats.get(attributes.get("numFmtId", ""), 0))

    def end(self, tag: str) -> None:
        self._in_styles &= tag != "cellXfs"

    def text(self, text: str) -> None:
        if self.string_lengths:
            self.string_lengths[-1] += len(text)


class _ExcelSheet(_Scanner):
    def __init__(self, book: _ExcelBook) -> None:
        self.extras, self._book = Extras(), book
        self._row = self._column = self._height = self._width = 0
        self._cell: Attributes = {}
        self._children: set[str] = set()
        self._value, self._in_value = "", False

    def start(self, tag: str, attributes: Attributes) -> None:
        self._in_value = tag == "v"
        if tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag == "c":
            self._cell, self._children, self._value = attributes, set(), ""
            self._column += 1
            if named := CELL_NAME.fullmatch(attributes.get("r", "").upper()):
                self._row, self._column = int(named[2]), _column_number(named[1])
        else:
            self._children.add(tag)

    def text(self, text: str) -> None:
        if self._in_value:
            self._value += text

    def end(self, tag: str) -> None:
        self._in_value = False
        if tag != "c" or not self._children:  # Cells that only have a colour or a border take no memory.
            return
        if self._row > self._height or self._column > self._width:
            self._book.cells -= self._height * self._width
            self._height, self._width = max(self._height, self._row), max(self._width, self._column)
            self._book.cells += self._height * self._width
            check_extent(self._height, self._width)
            check_cells(self._book.cells)
        kind, style = self._cell.get("t", "n"), int(self._cell.get("s", 0))
        if kind == "s" and self._value:  # Each use of a shared string is a copy.
            self._book.characters += self._book.string_lengths[int(self._value)]
            check_bytes(self._book.characters)
        elif kind == "n" and "f" in self._children and not self._value:
            self.extras.shown[self._row - 1][self._column - 1] = UNCALCULATED
        elif kind == "n" and self._value.isdigit() and style < len(self._book.digits) and self._book.digits[style]:
            self.extras.shown[self._row - 1][self._column - 1] = self._value.zfill(self._book.digits[style])


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[:9])))


class _OpenDocument(_Scanner):
    """Here one element can stand for many equal rows or cells."""

    def __init__(self) -> None:
        self.extras: dict[str, Extras] = {}
        self._own = Extras()
        self._rows = self._columns = range(0)
        self._height = self._width = self._earlier_cells = self._characters = 0
        self._cell: Attributes = {}
        self._text = ""

    def start(self, tag: str, attributes: Attributes) -> None:
        if tag == "table":
            self._own = self.extras.setdefault(attributes.get("table:name", ""), Extras())
            self._earlier_cells += self._height * self._width
            self._rows, self._height, self._width = range(0), 0, 0
        elif tag == "table-row":
            self._rows, self._columns = _following(self._rows, attributes.get("table:number-rows-repeated")), range(0)
        elif tag in ("table-cell", "covered-table-cell"):
            self._columns = _following(self._columns, attributes.get("table:number-columns-repeated"))
            self._cell, self._text = attributes, ""

    def text(self, text: str) -> None:
        self._text += text

    def end(self, tag: str) -> None:
        if tag not in ("table-cell", "covered-table-cell") or not (self._text or "office:value-type" in self._cell):
            return
        self._height, self._width = self._rows.stop, max(self._width, self._columns.stop)
        check_extent(self._height, self._width)
        check_cells(self._earlier_cells + self._height * self._width)
        self._characters += len(self._rows) * len(self._columns) * len(self._text)
        check_bytes(self._characters)
        if self._cell.get("calcext:value-type") == "error" or PADDED_NUMBER.fullmatch(self._text):
            for row in self._rows:
                self._own.shown[row].update(dict.fromkeys(self._columns, self._text))
        if spanned := self._cell.get("table:number-rows-spanned"):
            self._own.merged_down_to[self._rows.start][self._columns.start] = self._rows.start + int(spanned) - 1


def _following(before: range, repeats: str | None) -> range:
    return range(before.stop, before.stop + max(1, int(repeats or 1)))

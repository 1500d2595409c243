"""The cells of a workbook, as the person who saved it sees them."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, CellError

from acinus.study.sheets.workbook_scan import Extras, scan_workbook

Table = Iterator[Sequence[object]]


def worksheets(path: Path) -> Iterator[tuple[str, Table]]:
    extras = scan_workbook(path) if zipfile.is_zipfile(path) else {}
    with CalamineWorkbook.from_path(path) as workbook:
        for name in workbook.sheet_names:
            knows_merges = path.suffix.lower() != ".ods"
            sheet, own = workbook.get_sheet_by_name(name, load_merged_cells=knows_merges), extras.get(name, Extras())
            if knows_merges:
                for (top, left), (bottom, _) in sheet.merged_cell_ranges:
                    own.merged_down_to[top][left] = bottom
            yield name, _rows(sheet, own)


def _rows(sheet: CalamineSheet, extras: Extras) -> Table:
    merged: dict[int, tuple[object, int]] = {}  # By column: the value, and the last row that it covers.
    table: Sequence[Sequence[object]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for number, stored in enumerate(table):
        row: list[object] = [cell.value if isinstance(cell, CellError) else cell for cell in stored]
        row += [""] * (max(extras.shown.get(number, [0])) + 1 - len(row))
        for column, shown in extras.shown.get(number, {}).items():
            row[column] = shown
        for column, bottom in extras.merged_down_to.get(number, {}).items():
            if column < len(row):
                merged[column] = row[column], bottom
        merged = {column: span for column, span in merged.items() if number <= span[1] and column < len(row)}
        if any(cell != "" for cell in row):
            for column, (value, _) in merged.items():
                row[column] = value
        yield row

"""Tables as CSV and as one Excel workbook. Users' text stays text in both."""

import io
from collections.abc import Mapping

import pandas as pd
import xlsxwriter

from acinus.study.pooling import Study, split
from acinus.study.sheets import FORMULA_STARTS

EXCEL_ROWS = 1_048_575
SHARED_COLUMNS = {
    "image": "The file's path below the input folder",
    "animal": "From the sample sheet. An animal's images are pooled by adding their lengths, areas and counts",
    "group": "From the sample sheet. In a two-way ANOVA, the factor that is tested",
    "status": "ok; failed if the image could not be measured; or excluded by a person",
    "message": "Why a value is empty, or what to check",
    "flags": "Short codes for the messages",
    "mpp": "Micrometres per pixel",
    "images": "Images that were measured",
    "images_failed": "Images that could not be measured or were excluded",
    "measure": "The column that this row is about",
    "n": "Animals with a value",
    "mean": "Mean over animals",
    "sd": "Standard deviation over animals",
    "sem": "Standard error of the mean",
    "median": "Median over animals",
    "ci_low": "Lower end of the 95% interval of the mean or the difference, not adjusted for multiple tests",
    "ci_high": "Upper end of that interval",
    "test": "The statistical test, two-sided",
    "reference": "What the group or animal is compared with",
    "n_reference": "Animals in the reference group",
    "difference": "Mean minus the reference's mean; for grades, the medians",
    "statistic": "t, F, U or H",
    "df": "Degrees of freedom",
    "df_residual": "Degrees of freedom of F's denominator",
    "p": "P value",
    "p_adjusted": "P value, corrected for the number of pairs of groups",
    "note": "Why a test was not made, or is weak",
    "from_um": "Lower edge of a bin",
    "to_um": "Upper edge of a bin. The bin that ends at 1,000 µm holds longer chords too",
    "share": "Share of chords in the bin, corrected for edges",
    "region": "Number of a lesion or necrotic region within its image",
    "kind": "lesion or necrosis",
    "lesion": "The number of the lesion that a region is, or lies in",
    "width_um": "The longer side of the box around a region",
    "area_um2": "Area of a region",
    "who": "Who made a correction",
    "when": "When, in UTC",
    "action": "What was done",
    "name": "The class that a region was given",
    "blinded": "Whether names and groups were hidden",
    "field": "Number of a guideline field within its image",
    "line": "Number of a test line, from the top",
    "x_px": "Middle of the line or region, across, in the file's full-resolution pixels",
    "y_px": "Middle of the line or region, down, in the file's full-resolution pixels",
    "verdict": "accepted or rejected",
    "reason": "What a rejected field's line touches, or why an image was excluded",
    "count": "Septa crossed in a field, or transitions on a line",
    "length_um": "Length of the line within parenchyma",
    "images_reference": "Images of the reference animal",
}


def to_csv(table: pd.DataFrame) -> bytes:
    """With a byte order mark, without which Excel misreads µ and accents."""
    safe = table.map(lambda cell: f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell)
    return str(safe.to_csv(index=False, float_format="%.10g", lineterminator="\n")).encode("utf-8-sig")


def to_workbook(tables: Mapping[str, pd.DataFrame]) -> bytes:
    stream = io.BytesIO()
    as_text = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(stream, as_text) as workbook:
        bold = workbook.add_format({"bold": True, "bottom": 1})
        for name, table in tables.items():
            if len(table) > EXCEL_ROWS:
                continue  # Its CSV file has it whole.
            sheet = workbook.add_worksheet(name)
            # XlsxWriter takes {=...} for an array formula whatever its options say.
            sheet.add_write_handler(
                str,
                lambda own, row, column, text, *style: own.write_string(row, column, text, *style) if text else 0,
            )
            sheet.write_row(0, 0, list(map(str, table.columns)), bold)
            for number, row in enumerate(table.astype(object).where(table.notna(), None).to_numpy().tolist(), 1):
                sheet.write_row(number, 0, row)
            sheet.freeze_panes(1, 0)
            sheet.autofit(400)
    return stream.getvalue()


def study_workbook(study: Study) -> bytes:
    return to_workbook({**study.tables, "prism": _for_prism(study), "columns": _definitions(study)})


def _for_prism(study: Study) -> pd.DataFrame:
    """A column for each group and a row for each animal, in one block for each measure."""
    animals = study.animals.assign(group=study.animals["group"].replace("", "all"))
    blocks = [
        pd.concat(
            [pd.Series(column.name, range(max(map(len, groups.values()))), name="measure")]
            + [pd.Series(values, name=name) for name, values in groups.items()],
            axis=1,
        )
        for column in study.columns
        if column.compared and (groups := split(animals, "group", column.name))
    ]
    return pd.concat(blocks) if blocks else pd.DataFrame(columns=["measure"])


def _definitions(study: Study) -> pd.DataFrame:
    used = {name for table in study.tables.values() for name in table.columns}
    rows = [(column.name, column.unit, column.meaning) for column in study.columns]
    rows += [(name, "", meaning) for name, meaning in SHARED_COLUMNS.items() if name in used]
    return pd.DataFrame(rows, columns=["column", "unit", "meaning"])

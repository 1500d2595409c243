import csv
import io
from contextlib import suppress

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from spreadsheets import text_cell, write_ods

import acinus
from acinus import AcinusError
from acinus.study.samples import Sample, read_samples
from acinus.study.sheets import read_sheet

IMAGES = ["a/1.tif", "b/1.tif", "Lobe 3.svs"]
CLEAN = {
    "a/1.tif": Sample("007", "NA", mpp=0.25, lung_volume_ml=0.8),
    "b/1.tif": Sample("007", "NA", lung_volume_ml=0.8),
    "Lobe 3.svs": Sample("12", "-/-", mpp=0.5),
}
ROWS = [
    ["image", "animal", "group", "mpp", "lung_volume_ml"],
    ["a/1.tif", "007", "NA", 0.25, 0.8],
    ["b/1.tif", "007", "NA", "", ""],
    ["Lobe 3.svs", 12, "-/-", 0.5, ""],
]


@given(
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    mark=st.sampled_from(".,"),
    above=st.sampled_from([[], [["Study 4, smoke"], []]]),
    space=st.sampled_from(["", " ", "\xa0"]),
    heading=st.sampled_from([str, str.upper, lambda name: name.replace("_ml", " (ml)").replace("_", " ")]),
    path=st.sampled_from(
        [str, str.upper, lambda name: name[:-4], lambda name: "D:\\scans\\" + name.replace("/", "\\")]
    ),
)
def test_a_sheet_as_people_save_it(tmp_path_factory, delimiter, encoding, mark, above, space, heading, path):
    body = [[path(row[0]), *(str(cell).replace(".", mark) + space for cell in row[1:])] for row in ROWS[1:]]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [*above, [space + heading(name) for name in ROWS[0]], [""] * 5, *body, []]
    )
    file = tmp_path_factory.mktemp("sheet") / "a.csv"
    file.write_bytes(text.getvalue().encode(encoding))
    assert read_samples(file, IMAGES) == CLEAN


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet("notes").write(0, 0, "Fixed at 25 cm")
        sheet = workbook.add_worksheet()
        for number, row in enumerate([["Study 4"], [], *ROWS]):
            sheet.write_row(number, 1, row)
    assert read_samples(tmp_path / "a.xlsx", IMAGES) == CLEAN


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("b/1.tif,007,NA", "b/1.tif,007,KO", "row 3: animal 007 has group KO, but NA on row 2"),
        ("b/1.tif,007,NA,,", "b/1.tif,007,NA,,0.9", "row 3: animal 007 has lung_volume_ml"),
        ("b/1.tif,007,NA", "b/1.tif,007,na", "row 3: group is 'na', but row 2 has 'NA'"),
        ("b/1.tif,007", "b/1.tif,", "row 3: animal is empty"),
        ("b/1.tif", "c/1.tif", r"not among the inputs: c/1.tif \(row 3\).*no row for b/1.tif"),
        ("b/1.tif", "1.tif", "row 3: 1.tif could mean a/1.tif, b/1.tif"),
        ("b/1.tif", "a/1", "row 3: a/1.tif is already on row 2"),
        ("0.25", "20x", "row 2: mpp is '20x'"),
        ("0.25", "0", "row 2: mpp is 0, but must be above 0"),
        ("0.25", "0,25", "row 2: it has more cells"),
        ("0.25,0.8", "1,5,", "row 2: it has more cells"),
        ("0.25", "#BEZUG!", "row 2: mpp is #BEZUG!"),
        ("b/1.tif,007,NA", "b/1.tif,008,NA.", "row 3: group is 'NA.', but row 2 has 'NA'"),
        ("b/1.tif,007", "b/1.tif,7", "row 3: animal is '7', but row 2 has '007'"),
        ("b/1.tif,007", 'b/1.tif,"007', "row 3: a quote"),
        ("mpp", "Pixel size (µm)", "name it mpp"),
        ("animal", "mouse", "groups but no animals"),
        ("image", "file", "no column named image"),
        ("mpp", "Group", "two columns named group"),
        ("007", "00\udce9", "not UTF-8"),
    ],
)
def test_doubt_is_reported_with_its_row(tmp_path, old, new, cause):
    text = "\n".join(",".join(map(str, row)) for row in ROWS).replace(old, new)
    (tmp_path / "a.csv").write_bytes(text.encode(errors="surrogateescape"))
    with pytest.raises(AcinusError, match=cause):
        read_samples(tmp_path / "a.csv", IMAGES)


def test_one_row_covers_all_scenes_of_a_file(tmp_path):
    (tmp_path / "a.csv").write_text("image,animal\nD:\\scans\\slide.czi,7")
    assert read_samples(tmp_path / "a.csv", ["slide.czi#1", "slide.czi#2"]) == {
        f"slide.czi#{n}": Sample("7") for n in (1, 2)
    }


def workbook_with(path, change):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate(ROWS):
            sheet.write_row(number, 0, row)
        change(workbook, sheet)
    return path


def test_a_number_shown_with_zeros_keeps_them(tmp_path):
    path = workbook_with(
        tmp_path / "a.xlsx", lambda book, sheet: sheet.write("B2", 7, book.add_format({"num_format": "000"}))
    )
    assert read_samples(path, IMAGES) == CLEAN


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    path = workbook_with(tmp_path / "a.xlsx", lambda book, sheet: sheet.merge_range("D2:D3", 0.25, None))
    assert [sample.mpp for sample in read_samples(path, IMAGES).values()] == [0.25, 0.25, 0.5]


@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!", "#N/A"])
@pytest.mark.parametrize(("cell", "column"), [("D4", "mpp"), ("B4", "animal")])
def test_a_broken_formula_is_not_an_empty_cell(tmp_path, error, cell, column):
    path = workbook_with(tmp_path / "a.xlsx", lambda book, sheet: sheet.write_formula(cell, "=1/0", None, error))
    with pytest.raises(AcinusError, match=f"row 4: {column} is {error}"):
        read_samples(path, IMAGES)


def test_a_formula_that_was_never_worked_out_is_not_an_empty_cell(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["image", "mpp"], ["a", "=5/20"]):
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(AcinusError, match=r"row 2: mpp is .*a formula without a result"):
        read_samples(tmp_path / "a.xlsx", ["a.tif"])


def test_an_open_document_sheet_keeps_zeros_and_errors(tmp_path):
    def rows(mpp):
        animal = '<table:table-cell office:value-type="float" office:value="7"><text:p>007</text:p></table:table-cell>'
        cells = ["".join(map(text_cell, ["image", "animal", "mpp"])), text_cell("a") + animal + mpp]
        return "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)

    write_ods(tmp_path / "a.ods", rows(text_cell("0,5")))
    assert read_samples(tmp_path / "a.ods", ["a.tif"]) == {"a.tif": Sample("007", mpp=0.5)}
    broken = text_cell("#REF!").replace(">", ' office:string-value="" calcext:value-type="error">', 1)
    write_ods(tmp_path / "a.ods", rows(broken))
    with pytest.raises(AcinusError, match="row 2: mpp is #REF!"):
        read_samples(tmp_path / "a.ods", ["a.tif"])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('image,value\na,"1,234"', None),
        ("image;value\na;1.234\nb;0,5", None),
        ("image;value\na;1,234", 1.234),
        ('image,value\na,"1,234"\nb,"0,5"', 1.234),
        ("image,value\na,1.234", 1.234),
    ],
)
def test_a_mark_that_may_set_off_thousands_is_not_guessed(tmp_path, text, value):
    (tmp_path / "a.csv").write_text(text)
    row = read_sheet(tmp_path / "a.csv", ["image"])[0]
    if value:
        assert row.value("value") == value
    else:
        with pytest.raises(AcinusError, match=r"row 2: .*could mean 1234 or 1\.234"):
            row.value("value")


@pytest.mark.parametrize(
    ("second", "cause"), [("007,2\nMean,2", "row 3: Mean looks like a summary"), ("7,2", "row 2: animal is 7, but")]
)
def test_raters_sheets_name_their_subjects_alike(tmp_path, second, cause):
    (tmp_path / "ana.csv").write_text("animal,grade\n007,1")
    (tmp_path / "ben.csv").write_text("animal,grade\n" + second)
    with pytest.raises(AcinusError, match=cause):
        acinus.agree([tmp_path / "ana.csv", tmp_path / "ben.csv"])


@given(st.lists(st.text("aZé09 ,;|\"'./", min_size=1).map(lambda text: f"x{text}x"), min_size=1, max_size=5))
def test_any_text_comes_back_from_csv_and_excel(tmp_path_factory, notes):
    folder, table = tmp_path_factory.mktemp("text"), [["image", "note"], *(["a", note] for note in notes)]
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows(table)
    with xlsxwriter.Workbook(folder / "a.xlsx", {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate(table):
            sheet.write_row(number, 0, row)
    for path in folder.iterdir():
        assert [row["note"].split() for row in read_sheet(path, ["image"])] == [note.split() for note in notes]


@given(st.text('a/1b.tif,;"\n\r\t0-e#'), st.sampled_from([".csv", ".xlsx"]))
def test_any_sheet_is_read_or_refused_in_words(tmp_path_factory, text, suffix):
    path = tmp_path_factory.mktemp("any") / f"a{suffix}"
    path.write_text("image,mpp\na" + text)
    with suppress(AcinusError):
        assert list(read_samples(path, ["a.tif"])) == ["a.tif"]

import csv
import io

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from acinus import AcinusError
from acinus.study.samples import Sample, read_samples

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
    (tmp_path / "a.csv").write_text("image,animal\nslide.czi,7")
    assert read_samples(tmp_path / "a.csv", ["slide.czi#1", "slide.czi#2"]) == {
        f"slide.czi#{n}": Sample("7") for n in (1, 2)
    }

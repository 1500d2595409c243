"""A folder in, a results folder out."""

import json
import shutil
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
import tifffile
from PIL import Image as Pillow
from scipy import stats

import acinus
from acinus.images.annotations.geojson import write_geojson
from acinus.images.regions import Region


def table(path):
    return pd.read_csv(path, dtype={"animal": str}, keep_default_na=False, na_values=[""])


def test_a_study_from_end_to_end(study, tmp_path, cli):
    images, sheet, truths = study
    status, printed = cli("mli", images, "--samples", sheet, "-o", tmp_path, "--save-masks", "--workers", 2)
    assert status == 0
    per_image, animals = table(tmp_path / "images.csv"), table(tmp_path / "animals.csv")
    assert list(per_image.columns[:8]) == ["image", "animal", "group", "status", "message", "flags", "mpp", "lm_um"]
    assert dict(zip(animals["animal"], animals["lm_um"], strict=True)) == pytest.approx(truths, rel=0.02)

    own = per_image[per_image["animal"] == "005"]
    assert animals["lm_um"].iloc[5] == pytest.approx(np.average(own["lm_um"], weights=own["intersections"]), rel=1e-5)
    surface_cm2 = animals["sv_per_mm"] * animals["parenchyma_area_mm2"] / animals["lung_area_mm2"] * 800 / 100
    np.testing.assert_allclose(animals["alveolar_surface_cm2"], surface_cm2)

    test = table(tmp_path / "comparisons.csv").iloc[0]
    assert (test["measure"], test["n"], test["n_reference"]) == ("lm_um", 3, 3)
    assert test["p"] == pytest.approx(
        stats.ttest_ind(animals["lm_um"][3:], animals["lm_um"][:3], equal_var=False).pvalue
    )
    assert "smoke minus air: +" in printed

    workbook = openpyxl.load_workbook(tmp_path / "results.xlsx")
    assert [cell.value for cell in workbook["prism"][2]] == ["lm_um", *map(pytest.approx, animals["lm_um"][[0, 3]])]
    used = {cell.value for sheet in workbook if sheet.title not in ("prism", "columns") for cell in sheet[1]}
    assert used == {row[0].value for row in workbook["columns"].iter_rows(min_row=2)}

    with tifffile.TiffFile(tmp_path / "masks/000/0.tif.air.tif") as mask:
        assert mask.pages[0].resolution == (10_000, 10_000)
        assert np.mean(mask.asarray() > 0) == pytest.approx(per_image["air_fraction"][0], abs=0.02)
    assert Pillow.open(tmp_path / "figures/lm_um.png").info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert table(tmp_path / "chords.csv").groupby("animal")["share"].sum().to_numpy() == pytest.approx(1)
    run = json.loads((tmp_path / "run.json").read_text())
    assert (run["format_version"], len(run["inputs"]), len(run["models"]["compartments"]["sha256"])) == (1, 12, 64)

    alone = acinus.run_study("mli", images, samples=sheet, workers=1)
    np.testing.assert_allclose(alone.images["d2_um"], per_image["d2_um"], rtol=1e-9)


@pytest.fixture
def two_images(study, tmp_path):
    return shutil.copytree(study[0] / "000", tmp_path / "in")


def test_one_bad_image_does_not_stop_the_rest(two_images, tmp_path, cli):
    (two_images / "cut.tif").write_bytes((two_images / "0.tif").read_bytes()[:9000])
    Pillow.open(two_images / "0.tif").save(two_images / "unscaled.jpg", dpi=(300, 300))
    status, printed = cli("mli", two_images, "-o", tmp_path / "out")
    rows = table(tmp_path / "out/images.csv").set_index("image")
    assert status == 1
    assert list(rows["status"]) == ["ok", "ok", "failed", "failed"]
    assert rows.loc[["cut.tif", "unscaled.jpg"], "lm_um":].isna().all(axis=None)
    assert "truncated" in rows.at["cut.tif", "message"]
    assert "--mpp" in printed


def test_a_study_in_which_nothing_can_be_measured_says_so(two_images, tmp_path, cli):
    (tmp_path / "s.csv").write_text("image,animal,group\n0.tif,a,x\n1.tif,b,y")
    status, printed = cli("mli", two_images, "-o", tmp_path / "out", "--mpp", 9, "--samples", tmp_path / "s.csv")
    assert (status, "No image could be measured" in printed) == (1, True)
    assert table(tmp_path / "out/animals.csv")["lm_um"].isna().all()


def test_without_a_sheet_no_animal_is_guessed(two_images, tmp_path, cli):
    out = tmp_path / "out"
    cli("mli", two_images, "-o", out)
    assert table(out / "animals.csv").empty
    blank = out / "samples-to-fill-in.csv"
    blank.write_bytes(blank.read_bytes().replace(b".tif,,", b".tif,m1,air"))
    assert cli("mli", two_images, "-o", out, "--samples", blank)[0] == 0
    assert list(table(out / "animals.csv")["images"]) == [2]
    assert b"m1,air" in blank.read_bytes()


def test_the_sheet_beats_the_option_which_beats_the_file(two_images, tmp_path):
    (tmp_path / "s.csv").write_text("image,mpp\n0.tif,1.0\n1.tif,")
    images = acinus.run_study("mli", two_images, samples=tmp_path / "s.csv", mpp=0.8, workers=1).images
    assert list(images["mpp"]) == [1.0, 0.8]
    assert images["flags"].str.contains("scale_conflict").all()


def test_a_rerun_leaves_nothing_stale_and_loses_nothing(two_images, tmp_path, cli):
    out = two_images / "results"
    cli("mli", two_images, "-o", out, "--save-masks", "--workers", 1)
    (out / "notes.txt").write_text("mine")
    (out / "annotations/0.tif.geojson").write_text("edited")
    (two_images / "1.tif").unlink()
    status, printed = cli("mli", two_images, "-o", out)
    assert (status, list(table(out / "images.csv")["image"])) == (0, ["0.tif"])
    assert [*out.rglob("1.tif*"), *out.glob("masks/*")] == []
    assert [(out / name).read_text() for name in ("notes.txt", "annotations/0.tif (kept 1).geojson")] == [
        "mine",
        "edited",
    ]
    assert "kept 1" in printed


def test_only_drawn_annotations_count_and_a_misspelt_one_is_named(two_images, tmp_path, cli):
    for name in ("0.geojson", "l.geojson"):
        (two_images / name).write_bytes(write_geojson([Region("Airway", shapely.box(0, 0, 100, 100))]))
    for _ in range(2):  # The second time, the first run's own regions lie below the folder.
        status, printed = cli("mli", two_images, "-o", two_images / "out", "--annotations", two_images)
        assert (status, "were not used: l.geojson." in printed) == (0, True)
    assert "were not used: l.geojson." in (two_images / "out/report.html").read_text()


def test_users_text_stays_text(two_images, tmp_path, cli):
    (two_images / "1.tif").rename(two_images / "=1+1 & 'x'.tif")
    (tmp_path / "s.csv").write_text("image,animal,group\n0.tif,{=2+2},<script>$\\x$\n=1+1 & 'x'.tif,@b,_[/red]")
    assert cli("mli", two_images, "-o", tmp_path / "out", "--samples", tmp_path / "s.csv", "--workers", 1)[0] == 0
    assert "<script>" not in (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;$\\x$" in (tmp_path / "out/figures/lm_um.svg").read_text()
    assert list(table(tmp_path / "out/images.csv")["image"]) == ["0.tif", "'=1+1 & 'x'.tif"]
    workbook = openpyxl.load_workbook(tmp_path / "out/results.xlsx")
    assert not [cell for sheet in workbook for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]


def test_two_factors_make_the_groups(study, tmp_path, cli):
    names = sorted(path.relative_to(study[0]).as_posix() for path in study[0].rglob("*.tif"))
    rows = [
        f"{name},{index},{('WT', 'KO')[index % 2]},{('air', 'smoke')[index // 6]}" for index, name in enumerate(names)
    ]
    (tmp_path / "s.csv").write_text("\n".join(["image,animal,Genotype,Exposure", *rows]))
    cli(
        "mli",
        study[0],
        "-o",
        tmp_path / "out",
        "--samples",
        tmp_path / "s.csv",
        "--factors",
        "Genotype",
        "exposure",
        "--workers",
        1,
    )
    tests = table(tmp_path / "out/comparisons.csv").query("measure == 'lm_um'")
    assert list(tests["test"]) == ["Two-way ANOVA"] * 3 + ["Welch's ANOVA"] + ["Welch's t-test"] * 6
    assert list(tests["p"][:3] < 0.01) == [False, True, False]


def test_a_settings_file_fixes_a_protocol(two_images, tmp_path):
    (tmp_path / "s.csv").write_text("image,animal\n0.tif,a\n1.tif,a")
    (tmp_path / "lab.toml").write_text(
        'protocol = "ten-lines"\nlines = 4\nmin-gap-um = 2\nsamples = "s.csv"', "utf-8-sig"
    )
    assert list(acinus.run_study("mli", two_images, settings=tmp_path / "lab.toml", workers=1).animals["lines"]) == [8]
    assert list(
        acinus.run_study("mli", two_images, settings=tmp_path / "lab.toml", lines=3, workers=1).animals["lines"]
    ) == [6]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing", "-o", "out"], "does not exist"),
        (["in", "-o", "in"], "holds the images"),
        (["in", "-o", "in/0.tif"], "is a file"),
        (["in", "-o", "out", "--mpp", "nan"], "mpp cannot be"),
        (["in", "-o", "out", "--samples", "none.xlsx"], "cannot be opened"),
        (["in", "-o", "out", "--settings", "in/0.tif"], "not a TOML file"),
        (["in", "-o", "out", "--annotations", "in"], "named after an image"),
        (["in", "-o", "out", "--factors", "a", "b"], "--samples"),
        (["in", "-o", "out", "--airspace", "otsu"], "no model at"),
    ],
)
def test_what_cannot_start_says_why(two_images, monkeypatch, cli, arguments, cause):
    monkeypatch.chdir(two_images.parent)
    status, printed = cli("mli", *arguments)
    assert (status, cause in printed) == (2, True)
    assert not (two_images.parent / "out").exists()


def test_the_demo_is_simulated_and_right(tmp_path, cli):
    status, printed = cli("demo", "-o", tmp_path)
    assert status == 0
    assert "simulated" in printed
    assert "These lungs are simulated" in (tmp_path / "report.html").read_text()
    np.testing.assert_allclose(
        table(tmp_path / "animals.csv")["lm_um"], table(tmp_path / "simulated/animals.csv")["true_lm_um"], rtol=0.03
    )


@pytest.mark.parametrize(
    ("arguments", "unwanted"), [(["--help"], "numpy"), (["mli", "in", "-o", "out", "--workers", "1"], "torch")]
)
def test_commands_load_only_what_they_need(two_images, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "acinus", *arguments]
    run = subprocess.run(command, cwd=two_images.parent, capture_output=True, text=True, check=True)
    assert f" {unwanted}\n" not in run.stderr


def test_a_slide_gives_the_lm_of_the_lobe_it_was_made_from(data, tmp_path):
    source = data / "lung-lobes/images/mouse35-b.jpg"
    lobe = Pillow.open(source)
    with tifffile.TiffWriter(tmp_path / "a.svs") as slide:
        for zoom in (2, 0.05, 0.5):
            level = np.asarray(
                lobe.resize((int(lobe.width * zoom), int(lobe.height * zoom)), Pillow.Resampling.BICUBIC)
            )
            slide.write(
                level,
                tile=(240, 240),
                compression="jpeg",
                compressionargs={"level": 70},
                description="Aperio |MPP = 0.5",
                metadata=None,
            )
    assert acinus.mli(tmp_path / "a.svs").lm_um == pytest.approx(acinus.mli(source, 1.0).lm_um, rel=0.02)

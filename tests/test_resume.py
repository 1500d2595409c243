"""A rerun measures only what changed, and always ends like a first run."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import shapely
import tifffile
from faults import finish, start, tables
from roifile import ImagejRoi
from shapely.geometry import mapping

import acinus
from acinus.images.annotations.geojson import write_geojson
from acinus.images.regions import Region
from acinus.models.file import SHIPPED, load_model
from acinus.study.corrections import journal_of
from acinus.study.journal import append

NAMES = ["a.tif", "b.tif", "c.tif"]
SHEET = "image,animal,group,mpp\na,1,air,1\nb,2,air,1\nc,3,smoke,1\n"


def run(root, output="out", **options):
    """The images that were measured."""
    defaults = {"samples": root / "s.csv", "compartments": root / "m.model", "annotations": root / "drawn"}
    study = acinus.run_study("mli", root / "in", root / output, workers=1, **defaults | options)
    return [outcome.image for outcome in study.outcomes if not outcome.is_reused]


def draw(root, side):
    (root / "drawn/a.geojson").write_bytes(write_geojson([Region("Vessel", shapely.box(0, 0, side, side))]))


@pytest.fixture(scope="module")
def first_run(study, tmp_path_factory):
    root = tmp_path_factory.mktemp("resume")
    for folder in ("in", "drawn"):
        (root / folder).mkdir()
    for index, name in enumerate(NAMES):  # Uncompressed, so all have one size.
        tifffile.imwrite(root / "in" / name, tifffile.imread(study[0] / f"00{index}/0.tif"))
    (root / "s.csv").write_text(SHEET)
    shutil.copy(SHIPPED / "compartments.model", root / "m.model")
    draw(root, 100)
    for path in root.rglob("*"):
        os.utime(path, (1e9, 1e9))
    assert run(root) == NAMES
    return root


def new_content_behind_the_same_size_and_date(root):
    (root / "in/b.tif").write_bytes((root / "in/c.tif").read_bytes())
    os.utime(root / "in/b.tif", (1e9, 1e9))


def retrain(root):
    model = load_model(root / "m.model", "compartments")
    replace(model, card=model.card | {"note": "another"}).save(root / "m.model")


def correct(root):
    area = mapping(shapely.box(0, 0, 200, 200))
    append(journal_of(root / "out", "c.tif"), who="A", blinded=True, action="draw", name="Airway", geometry=area)
    shutil.copytree(root / "out/corrections", root / "fresh/corrections")


def remove_an_image(root):
    (root / "in/b.tif").unlink()
    (root / "s.csv").write_text(SHEET.replace("b,2,air,1\n", ""))


CHANGES = {
    "groups": (lambda root: (root / "s.csv").write_text(SHEET.replace("2,air", "2,smoke")), []),
    "date": (lambda root: (root / "in/b.tif").touch(), []),
    "removal": (remove_an_image, []),
    "content": (new_content_behind_the_same_size_and_date, ["b.tif"]),
    "scale": (lambda root: (root / "s.csv").write_text(SHEET.replace("smoke,1", "smoke,0.9")), ["c.tif"]),
    "annotations": (lambda root: draw(root, 200), ["a.tif"]),
    "correction": (correct, ["c.tif"]),
    "lost picture": (lambda root: (root / "out/overlays/a.tif.septa.jpg").unlink(), ["a.tif"]),
    "model": (retrain, NAMES),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_rerun_measures_what_changed_and_ends_like_a_first_run(first_run, tmp_path, change):
    root = shutil.copytree(first_run, tmp_path / "moved")
    assert run(root) == []
    make_change, expected = CHANGES[change]
    make_change(root)
    assert run(root) == expected
    run(root, "fresh")
    assert tables(root / "out") == tables(root / "fresh")
    assert sorted(p.name for p in root.glob("out/overlays/*")) == sorted(p.name for p in root.glob("fresh/overlays/*"))


def test_renaming_a_selection_to_another_class_measures_its_image_again(first_run, tmp_path):
    root = shutil.copytree(first_run, tmp_path / "moved")
    ImagejRoi.frompoints([[0, 0], [200, 0], [200, 200]], name="b").tofile(root / "drawn/b.Airway.roi")
    assert run(root) == ["b.tif"]
    (root / "drawn/b.Airway.roi").rename(root / "drawn/b.Vessel.roi")
    assert run(root) == ["b.tif"]


def test_a_damaged_record_loses_no_file(first_run, tmp_path):
    root = shutil.copytree(first_run, tmp_path / "moved")
    (root / "out/.acinus/written.jsonl").write_bytes(b"\0\0\xff\n\t[1\n\n")
    assert run(root, shrinkage=0.8) == NAMES
    assert (root / "out/images (kept 1).csv").read_bytes() == (first_run / "out/images.csv").read_bytes()


def test_other_settings_measure_everything_again(first_run, tmp_path):
    assert run(shutil.copytree(first_run, tmp_path / "moved"), shrinkage=0.8) == NAMES


def test_another_version_of_the_program_measures_everything_again(first_run, tmp_path):
    root = shutil.copytree(first_run, tmp_path / "moved")
    package = shutil.copytree(Path(acinus.__file__).parent, tmp_path / "newer/acinus")
    with (package / "tissue/airspace.py").open("a") as source:
        source.write("EDGE_SHARE = 0.4\n")
    arguments = "mli", "in", "-o", "out", "--samples", "s.csv", "--compartments", "m.model", "--annotations", "drawn"
    assert "3 images of 3" in finish(start(*arguments, cwd=root))[1]
    status, printed = finish(start(*arguments, cwd=root, env=os.environ | {"PYTHONPATH": str(package.parent)}))
    assert (status, "Unchanged" in printed) == (0, False)
    assert tables(root / "out") != tables(first_run / "out")

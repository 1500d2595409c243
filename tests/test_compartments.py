import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import acinus
from acinus import AcinusError
from acinus.images.annotations.geojson import write_geojson
from acinus.images.annotations.matching import match_files
from acinus.images.annotations.reading import read_annotations
from acinus.images.grid import Grid
from acinus.images.regions import Region, paint
from acinus.models.file import Model, load_model
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import section
from acinus.simulate.render import Look, render
from acinus.tissue.classes import Compartment
from acinus.tissue.compartments import SHIPPED_MODELS
from acinus.tissue.tracing import trace


def area_mm2(shapes):
    return shapely.union_all(shapes).area / 1e6


@pytest.mark.parametrize("stain", ["h&e", "sirius-red", "trichrome"])
def test_a_simulated_lobe_is_taken_apart(lobe, stain):
    lung, _ = lobe
    result, anatomy = acinus.mli(render(lung, 1.0, Look(stain, artefacts=8), 4), 1.0), lung.anatomy
    assert result.lung_area_mm2 == pytest.approx(area_mm2(anatomy.lobe), rel=0.03)
    assert result.airway_area_mm2 == pytest.approx(area_mm2(anatomy.of(Compartment.AIRWAY)), rel=0.15)
    assert result.vessel_area_mm2 == pytest.approx(area_mm2(anatomy.of(Compartment.VESSEL)), rel=0.3)
    assert result.consolidation_area_mm2 == pytest.approx(area_mm2(anatomy.of(Compartment.CONSOLIDATION)), rel=0.15)
    assert result.lm_um == pytest.approx(lung.truth.lm_um, rel=0.02)


@pytest.mark.parametrize("compartments", ["auto", "classic"])
@pytest.mark.parametrize(("lm_um", "septum_um", "corner_um"), [(90, 3, 4), (170, 3, 4), (150, 8, 35)])
def test_emphysema_is_neither_glass_nor_lumen(lm_um, septum_um, corner_um, compartments):
    lung = grow_lung(section((3000.0, 2400.0), seed=7), lm_um, 7, septum_um, 0.25, corner_um)
    result = acinus.mli(render(lung, 1.0, Look(), 7), 1.0, compartments=compartments)
    assert 0.95 < result.parenchyma_area_mm2 / area_mm2(lung.anatomy.lobe) < 1.03


@pytest.mark.parametrize("mpp", [0.42, 0.6, 0.84])
def test_the_real_emphysema_photo_keeps_its_airspaces(data, mpp):
    path = data / "lung-other-labs/human-emphysema.jpg"
    kept, all_air = (acinus.mli(path, mpp, compartments=method).mask("air")[0].sum() for method in ("auto", "none"))
    assert kept > 0.95 * all_air


def test_much_consolidation_is_flagged():
    lung = grow_lung(section((1500.0, 1500.0), seed=2), 35, seed=2)
    rgb = render(lung, 1.0, Look(), 2)
    rgb[450:1050, 450:1050] = np.minimum(rgb[450:1050, 450:1050], np.uint8([205, 140, 190]))
    result = acinus.mli(rgb, 1.0, compartments="none")
    assert result.consolidation_area_mm2 == pytest.approx(0.36, rel=0.05)
    assert "consolidated" in result.flags


def feature(name, shape):
    return {"type": "Feature", "geometry": shapely.geometry.mapping(shape), "properties": {"classification": name}}


def test_drawn_regions_override_where_they_lie(photo, tmp_path):
    ring = shapely.box(0, 0, 400, 400).difference(shapely.box(80, 80, 240, 240))
    (tmp_path / "a.geojson").write_text(
        json.dumps([feature("vessel ", ring), feature({"name": "Ignore*"}, shapely.box(800, 0, 1040, 800))])
    )
    result = acinus.mli(photo[1], 0.5, compartments="none", annotations=tmp_path / "a.geojson")
    assert result.vessel_area_mm2 == pytest.approx(ring.area * 0.25 / 1e6)
    assert result.lung_area_mm2 == pytest.approx(0.4 * 0.4)


def test_exported_regions_are_what_qupath_needs_and_read_back(lobe, tmp_path):
    from acinus.simulate.study import as_tiff

    (tmp_path / "a.tif").write_bytes(as_tiff(lobe[1], 1.0))
    first = acinus.run_study("mli", tmp_path / "a.tif", tmp_path / "out").images.iloc[0]
    exported = tmp_path / "out/annotations/a.tif.geojson"
    for entry in json.loads(exported.read_text())["features"]:
        assert set(entry["properties"]["classification"]) == {"name", "color"}
        assert entry["geometry"]["type"] == "Polygon"
        assert shapely.geometry.shape(entry["geometry"]).is_valid
    again = acinus.mli(tmp_path / "a.tif", compartments="none", annotations=exported)
    assert again.airway_area_mm2 == pytest.approx(first["airway_area_mm2"], rel=0.02)


@given(st.integers(0, 1000), st.sampled_from([1.0, 2.37, 16.0]))
def test_masks_survive_the_trip_through_polygons(seed, step):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(90, 120)), 5) > 0
    grid, painted = Grid(1, 120, 90, (step, step)), np.zeros((90, 120), np.uint8)
    regions = trace(mask, grid, "Airway")
    for region in regions:
        assert region.shape.is_valid
        paint(painted, grid, region.shape, 1)
    assert sum(region.shape.area for region in regions) == pytest.approx(mask.sum() * step**2, rel=0.02)
    assert painted.sum() == pytest.approx(mask.sum(), rel=0.03)
    assert np.mean(painted != mask) < 0.03


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(feature("Tumor", shapely.box(0, 0, 9, 9))), "unknown class: 'Tumor'"),
        (json.dumps(feature(None, shapely.box(0, 0, 9, 9))), "unknown class: '.none.'"),
        ('{"features": [', "cannot be read"),
        ("[1]", "cannot be read"),
        (json.dumps(feature("Airway", shapely.box(0, 0, 9, 9))).replace("9.0", "NaN"), "cannot be read"),
        (json.dumps(feature("Airway", shapely.box(9000, 0, 9900, 9))), "outside the image"),
    ],
)
def test_bad_annotations_are_refused(photo, tmp_path, content, cause):
    (tmp_path / "a.geojson").write_text(content)
    with pytest.raises(AcinusError, match=cause):
        acinus.mli(photo[1], 0.5, annotations=tmp_path / "a.geojson")


def test_an_outline_that_crosses_itself_keeps_its_area(tmp_path):
    bow_tie = shapely.Polygon([(0, 0), (10, 10), (10, 0), (0, 10)])
    (tmp_path / "a.geojson").write_bytes(write_geojson([Region("Vessel", bow_tie)]))
    assert read_annotations(tmp_path / "a.geojson")[0].shape.area == 50


def test_annotation_files_find_their_images(tmp_path):
    for name in ("a/1.geojson", "b/1.tif.geojson", "Lobe.geojson"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = match_files(tmp_path, ["a/1.tif", "b/1.tif", "c/1.tif", "x/lobe.ome.tif"], [".geojson"])
    assert {image: path.name for image, path in found.items()} == {
        "a/1.tif": "1.geojson",
        "b/1.tif": "1.tif.geojson",
        "x/lobe.ome.tif": "Lobe.geojson",
    }
    (tmp_path / "1.geojson").touch()
    with pytest.raises(AcinusError, match="could belong to"):
        match_files(tmp_path, ["a/1.tif", "b/1.tif"], [".geojson"])


@pytest.mark.parametrize("path", SHIPPED_MODELS.values(), ids=list(SHIPPED_MODELS))
def test_shipped_models_are_small_and_carry_their_card(path):
    assert path.stat().st_size < 5_000_000
    assert {"mpp", "classes", "training_data", "held_out"} <= load_model(path, "compartments").card.keys()


def test_wrong_models_are_refused(photo, tmp_path):
    Model({"kind": "airspace"}).save(tmp_path / "kind")
    Model({"kind": "compartments", "format_version": 99}).save(tmp_path / "newer")
    (tmp_path / "text").write_text("no model")
    for name, cause in (
        ("kind", "for airspace"),
        ("newer", "newer format"),
        ("text", "not an Acinus model"),
        ("missing", "no model at"),
    ):
        with pytest.raises(AcinusError, match=cause):
            acinus.mli(photo[1], 0.5, compartments=Path(tmp_path / name))

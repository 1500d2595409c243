import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image as Pillow
from scipy.stats import spearmanr

import acinus
from acinus import AcinusError
from acinus.images.annotations.geojson import write_geojson
from acinus.images.regions import Region
from acinus.measure.derived import FEATURE_NAMES, derived_features
from acinus.models.classical import class_scores, classifier_arrays
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import section, with_lesions
from acinus.simulate.render import Look, render
from acinus.simulate.stains import PALETTES, recolour
from acinus.simulate.study import as_tiff
from acinus.tissue.classes import Compartment
from acinus.training.necrosis import candidates
from validation import necrosis


def slide(seed, kinds=("necrosis", "necrosis", "granuloma")):
    anatomy = with_lesions(section((2800.0, 2200.0), seed, airways=1, vessels=2), kinds, seed, (300, 380))
    return anatomy, render(grow_lung(anatomy, 36, seed), 1.0, Look(), seed)


def outlines(anatomy):
    kinds = {"granuloma": "Lesion", "debris": "Debris", "necrosis": "Necrosis"}
    return [Region(kinds[one.kind], one.outline) for one in anatomy.structures if one.kind in kinds]


def area_mm2(anatomy, kind):
    return shapely.union_all(anatomy.of(Compartment.CONSOLIDATION, kind)).area / 1e6


@pytest.fixture(scope="module")
def infected():
    return slide(1)


def test_necrosis_is_found_and_its_look_alikes_are_not():
    scores = necrosis.simulated_slide(31)
    assert scores["of them found"] == scores["wider than 150 µm"] > 0
    assert (scores["wrong"], scores["pixel PPV"] > 0.96) == (0, True)


@pytest.mark.parametrize("eosin", [None, (0.02, 0.5, 0.36), (0.2, 0.5, 0.15)])
def test_areas_and_the_table_of_regions_in_any_pink(infected, eosin):
    anatomy, rgb = infected
    if eosin:
        rgb = recolour(rgb, np.float32([PALETTES["h&e"][0], eosin, eosin]), 0, 242)
    result = acinus.necrosis(rgb, 1.0)
    assert (result.lesions, result.necrosis_regions) == (3, 2)
    assert result.lesion_area_mm2 == pytest.approx(area_mm2(anatomy, "granuloma"), rel=0.1)
    assert result.necrosis_area_mm2 == pytest.approx(area_mm2(anatomy, "necrosis"), rel=0.2)
    assert result.lesion_fraction == pytest.approx(area_mm2(anatomy, "granuloma") * 1e6 / anatomy.lobe.area, rel=0.1)
    rows = result.tables["regions"]
    for row in rows[3:]:
        host = rows[row["lesion"] - 1]
        assert row["area_um2"] == pytest.approx(host["area_um2"] * host["necrotic_fraction"])


def test_small_regions_are_dropped_and_drawn_ones_kept(infected, tmp_path):
    (tmp_path / "a.geojson").write_bytes(write_geojson([Region("Necrosis", shapely.box(1200, 1000, 1240, 1040))]))
    result = acinus.necrosis(infected[1], 1.0, smallest_necrosis_um2=1e6, annotations=tmp_path / "a.geojson")
    assert (result.necrosis_regions, result.necrosis_area_mm2) == (1, pytest.approx(0.0016))


def test_coarse_images_give_lesions_but_no_necrosis(infected):
    result = acinus.necrosis(np.asarray(Pillow.fromarray(infected[1]).reduce(5)), 5.0)
    assert result.lesion_area_mm2 == pytest.approx(area_mm2(infected[0], "granuloma"), rel=0.15)
    assert (np.isnan(result.necrosis_area_mm2), "no_nuclei" in result.flags) == (True, True)


def test_other_stains_are_refused(lobe):
    for rgb in (render(lobe[0], 1.0, Look("sirius-red"), 0), lobe[1][..., 1]):
        with pytest.raises(AcinusError, match="not a colour image of H&E"):
            acinus.necrosis(rgb, 1.0)


def test_derived_features_are_the_ratios_that_they_are_named_after():
    tiles = np.full((1, 16, 16, 3), (200, 100, 160), np.uint8)
    found = dict(zip(FEATURE_NAMES, derived_features(tiles, 2)[0], strict=True))
    for name, expected in (("R/G", 2), ("(R-G)/(R-B)", 2.5), ("(R'+G')/(R'+B')", (59.8 + 58.7) / (59.8 + 18.24))):
        assert found[f"{name} mean"] / (1 - found[f"{name} mean"]) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("classes", [(0, 1), (0, 1, 2)])
@pytest.mark.parametrize("name", candidates(0))
def test_stored_classifiers_predict_as_scikit_learn_does(name, classes):
    rng = np.random.default_rng(0)
    labels = rng.choice(classes, 400)
    features = rng.normal(size=(400, 30)) + labels[:, None] * rng.normal(0, 0.4, 30)
    fitted = candidates(0)[name].fit(features[:200], labels[:200])
    assert list(class_scores(classifier_arrays(fitted), features[200:], 3).argmax(axis=1)) == list(
        fitted.predict(features[200:])
    )


@pytest.fixture(scope="module")
def outlined(tmp_path_factory):
    root = tmp_path_factory.mktemp("outlined")
    for name in ("slides", "outlines"):
        (root / name).mkdir()
    for seed in range(3):
        anatomy, rgb = slide(seed + 5, ("necrosis", "necrosis", "granuloma", "scar"))
        (root / f"slides/{seed}.tif").write_bytes(as_tiff(rgb, 1.0))
        (root / f"outlines/{seed}.geojson").write_bytes(write_geojson(outlines(anatomy)))
    (root / "animals.csv").write_text("image,animal\n0,a\n1,b\n2,c")
    return root, acinus.run_study("necrosis", root / "slides", root / "results", workers=1)


def test_a_trained_model_works_on_a_new_animal(outlined, infected, tmp_path):
    root, anatomy = outlined[0], infected[0]
    card = acinus.train(
        "necrosis", root / "slides", tmp_path / "m", annotations=root / "outlines", samples=root / "animals.csv"
    )
    assert [row[row["chosen"]] < 0.1 for row in card["held_out"]] == [True, True]
    result = acinus.necrosis(infected[1], 1.0, model=tmp_path / "m")
    assert result.necrosis_regions == 2
    assert result.necrosis_area_mm2 == pytest.approx(area_mm2(anatomy, "necrosis"), rel=0.3)
    assert result.lesion_area_mm2 == pytest.approx(area_mm2(anatomy, "granuloma"), rel=0.25)


def test_agreement_with_outlines(outlined, tmp_path):
    tables = acinus.agree(outlined[0] / "outlines", tmp_path, results=outlined[0] / "results").tables
    found = tables["detections"].set_index("layer")
    assert list(found.loc["Necrosis", ["right", "wrong", "missed"]]) == [5, 0, 1]  # That one is only about 100 µm wide.
    assert list(found.loc["Lesion", ["right", "wrong", "missed"]]) == [9, 3, 0]  # A scar is solid too.
    assert found.at["Necrosis", "area_spearman"] > 0.8
    assert 0.85 < found.at["Necrosis", "pixel_dice"] < found.at["Necrosis", "pixel_specificity"] <= 1


def test_agreement_from_verdicts(outlined, tmp_path):
    judged = outlined[1].details["regions"].query("kind == 'necrosis'")
    verdicts = ["Agree", "mostly agree", "uncertain", "uncertain", "disagree"]
    sheet = judged.assign(
        verdict=verdicts, serial_verdict=["", "", "agree", "mostly agree", ""], rater_area_um2=[3, 1, 4, 2, 6]
    )
    pd.concat([sheet, pd.DataFrame({"image": ["0.tif"], "verdict": ["missed"]})]).to_excel(
        tmp_path / "a.xlsx", index=False
    )
    (row,) = acinus.agree(tmp_path / "a.xlsx", results=outlined[0] / "results").tables["detections"].to_dict("records")
    assert (row["region_sensitivity"], row["region_ppv"], row["region_dice"]) == pytest.approx((3 / 4, 3 / 5, 6 / 9))
    assert row["area_spearman"] == pytest.approx(spearmanr(judged["area_um2"][:3], [3, 1, 4]).statistic)


def test_the_demo(tmp_path, cli):
    assert cli("demo", "necrosis", "-o", tmp_path)[0] == 0
    found, true = pd.read_csv(tmp_path / "animals.csv"), pd.read_csv(tmp_path / "simulated/animals.csv")
    np.testing.assert_allclose(found["necrosis_area_mm2"], true["true_necrosis_area_mm2"], rtol=0.35)


def test_real_necrosis_and_real_viable_tissue(data):
    for row in necrosis.real(data, factors=(1.0,)):
        assert (row.get("dice", 1) >= 0.85, row["false regions"]) == (True, 0), row


def test_phase_one_on_real_lungs(data):
    inflamed, *healthy = (row["covered %"] for row in necrosis.phase_one(data))
    assert (inflamed >= 90, max(healthy) < 2) == (True, True)

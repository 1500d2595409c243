import cv2
import numpy as np
import pandas as pd
import pytest
import shapely
import torch

import acinus
from acinus import AcinusError
from acinus.analyses.fibrosis import grade_of
from acinus.analyses.fibrosis.patches import grader_inputs
from acinus.images.annotations.geojson import write_geojson
from acinus.images.regions import Region
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import section
from acinus.simulate.render import Look, render
from acinus.simulate.stains import PALETTES, to_rgb
from acinus.simulate.study import as_tiff, fibrotic_lung, true_fibrotic_fraction
from acinus.study.statistics import compare_groups
from acinus.training.loop import Schedule, fit
from recipes.compartments.sources import mpp_of
from validation import fibrosis, necrosis

SIZE = (1800.0, 1400.0)


@pytest.mark.parametrize("stain", fibrosis.STAINS)
@pytest.mark.parametrize("share", [0.06, 0.25, 0.5])
def test_fibrotic_area_is_true_and_collagen_holds_across_batches(stain, share):
    lung = fibrotic_lung(share, 3, SIZE)
    pale, usual, dark = (acinus.fibrosis(render(lung, 1.0, Look(stain, k), 3), 1.0) for k in (0.7, 1, 1.4))
    assert usual.stain == stain
    assert usual.fibrotic_fraction == pytest.approx(true_fibrotic_fraction(lung.anatomy), abs=0.02)
    assert [pale.collagen_fraction, dark.collagen_fraction] == pytest.approx([usual.collagen_fraction] * 2, rel=0.05)
    assert round(usual.score) == usual.grade


@pytest.mark.parametrize("stain", fibrosis.STAINS)
def test_large_airways_and_inflammation_are_grade_0(stain):
    lung = grow_lung(section(SIZE, 5, airways=5, vessels=4, solid_patches=2), 36, 5)
    result = acinus.fibrosis(render(lung, 1.0, Look(stain), 5), 1.0)
    assert (result.grade, result.collagen_fraction < 0.02) == (0, True)
    assert result.cuff_collagen_area_mm2 > 3 * result.collagen_area_mm2


@pytest.mark.parametrize("stain", fibrosis.STAINS)
def test_collagen_is_a_colour_not_a_darkness(stain):
    nuclei, cytoplasm, collagen, blood = PALETTES[stain]
    bands = np.array(
        [cytoplasm, 2.5 * nuclei, cytoplasm, 2 * blood, [1.5] * 3, cytoplasm, 0.8 * collagen, 2 * collagen, [0] * 3],
        np.float32,
    )
    rgb = to_rgb(np.tile(np.repeat(bands, 40, axis=0), (200, 1, 1)), 240)
    mask, _ = acinus.fibrosis(rgb, 1.0, compartments="none").mask("collagen")
    assert list(np.flatnonzero(mask[100, 20::40])) == [6, 7]


def test_the_grades_are_the_papers():
    assert [grade_of(fraction) for fraction in (0, 0.009, 0.02, 0.099, 0.1, 0.199, 0.21)] == [0, 0, 1, 1, 2, 2, 3]


def test_drawn_fibrosis_counts(photo, tmp_path):
    (tmp_path / "a.geojson").write_bytes(write_geojson([Region("Fibrosis", shapely.box(0, 0, 260, 200))]))
    rgb = render(photo[0], 1.0, Look("sirius-red"), 0)
    assert acinus.fibrosis(
        rgb, 1.0, compartments="none", annotations=tmp_path / "a.geojson"
    ).fibrotic_fraction == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("stain", "named", "cause"),
    [
        *(("h&e", named, "looks like H&E") for named in ("auto", *fibrosis.STAINS)),
        ("trichrome", "sirius-red", "looks like trichrome"),
        ("sirius-red", "trichrome", "looks like Sirius red"),
    ],
)
def test_the_wrong_stain_is_refused(lobe, stain, named, cause):
    with pytest.raises(AcinusError, match=cause):
        acinus.fibrosis(render(lobe[0], 1.0, Look(stain), 0), 1.0, stain=named)


def test_no_real_h_and_e_image_gets_a_grade(data):
    images = {
        path: mpp_of(path) for path in [*data.glob("lung-other-labs/[di]*"), *data.glob("lung-other-labs/human-[eop]*")]
    }
    images |= {data / name: mpp for name, mpp in necrosis.VIABLE.items()}
    images |= {data / f"granuloma/{name}.jpg": min(mpp, 2.5) for name, mpp in necrosis.NECROTIC.items()}
    for path, mpp in images.items():
        with pytest.raises(AcinusError, match="looks like H&E"):
            acinus.fibrosis(path, mpp, compartments="none")


def test_collagen_agrees_with_three_raters(data):
    assert next(fibrosis.raters(data))["left out"] >= 0.75


def test_grades_are_compared_by_ranks():
    """Of the 70 ways to split these 8 animals in two, 2 are as extreme."""
    (row,) = compare_groups({"saline": np.zeros(4), "bleomycin": np.array([1.0, 2, 2, 3])}, "ranks", "holm")
    assert (row["test"], row["p"], row["difference"]) == ("Mann-Whitney test", pytest.approx(2 / 70), 2)


def test_the_demo(tmp_path, cli):
    assert cli("demo", "fibrosis", "-o", tmp_path)[0] == 0
    found, true = pd.read_csv(tmp_path / "animals.csv"), pd.read_csv(tmp_path / "simulated/animals.csv")
    np.testing.assert_allclose(found["fibrotic_fraction"], true["true_fibrotic_fraction"], atol=0.02)
    assert "worst patches" in (tmp_path / "report.html").read_text()


def test_mosaics_hold_the_right_patches():
    patches = [np.full((4, 4, 3), number, np.uint8) for number in range(60)]
    assert [set(mosaic.ravel()) for mosaic in grader_inputs(patches, "top")] == [set(range(25))]
    assert set(np.ravel(grader_inputs(patches, "all"))) == set(range(60))
    assert grader_inputs(patches[:3], "top")[0].shape == (10, 10, 3)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    root, rows = tmp_path_factory.mktemp("cohort"), ["image,animal,label"]
    for number in range(10):
        lung = fibrotic_lung(0.4 * (number % 2), number, (900.0, 900.0))
        (root / f"{number}.tif").write_bytes(as_tiff(render(lung, 2.0, Look("sirius-red"), number), 2.0))
        rows.append(f"{number},{number},{2 + 4 * (number % 2)}")
    (root / "grades.csv").write_text("\n".join(rows))
    return root


def test_a_grader_learns_any_ordinal_scale(cohort, tmp_path):
    options = {"samples": cohort / "grades.csv", "backbone": "timm/resnet18.a1_in1k"}
    network, area = acinus.train("grader", cohort, tmp_path / "m", mode="fields", **options)["held_out"]
    assert min(network["accuracy"], area["accuracy"]) >= 0.8
    results = [
        acinus.fibrosis(render(fibrotic_lung(share, 77, SIZE), 2.0, Look("sirius-red"), 0), 2.0, model=tmp_path / "m")
        for share in (0, 0.4)
    ]
    assert [result.model_grade for result in results] == [2, 6]
    assert 2 < results[0].model_score < 4 < results[1].model_score < 6


def test_a_grader_needs_graded_animals(cohort, tmp_path):
    with pytest.raises(AcinusError, match="image, animal and label"):
        acinus.train("grader", cohort, tmp_path / "m")
    (tmp_path / "s.csv").write_text((cohort / "grades.csv").read_text().replace("9,9,6", "9,9,severe"))
    with pytest.raises(AcinusError, match=r"9\.tif has the label 'severe'"):
        acinus.train("grader", cohort, tmp_path / "m", samples=tmp_path / "s.csv")


def test_stopped_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("acinus.training.loop.CHECKPOINT_SECONDS", 0)

    def trained(checkpoint, stop_at=None):
        torch.manual_seed(0)
        network, steps = torch.nn.Linear(3, 1), []

        def batch_at(step):
            if step == stop_at:
                raise KeyboardInterrupt
            steps.append(step)
            inputs = np.random.default_rng(step).normal(size=(8, 3)).astype(np.float32)
            return inputs, inputs[:, :1]

        fit(
            network,
            batch_at,
            torch.nn.functional.mse_loss,
            Schedule(10, gentle=True, checkpoint=checkpoint),
            lambda _: None,
        )
        return network.weight.tolist(), steps[0]

    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "a.checkpoint", stop_at=6)
    assert trained(tmp_path / "a.checkpoint") == (trained(None)[0], 6)


def test_a_vessel_that_a_person_drew_within_a_scar_is_left_out(tmp_path):
    lung = fibrotic_lung(0.25, 3, SIZE)
    (tmp_path / "a.tif").write_bytes(as_tiff(render(lung, 1.0, Look("sirius-red"), 3), 1.0))
    whole = acinus.fibrosis(tmp_path / "a.tif")
    depth = cv2.distanceTransform(whole.mask("fibrosis")[0].view(np.uint8), cv2.DIST_L2, 3)
    y, x = np.unravel_index(depth.argmax(), depth.shape)
    (tmp_path / "drawn.geojson").write_bytes(write_geojson([Region("Vessel", shapely.Point(x, y).buffer(50))]))
    drawn = acinus.fibrosis(tmp_path / "a.tif", annotations=tmp_path / "drawn.geojson")
    assert whole.measured_area_mm2 - drawn.measured_area_mm2 == pytest.approx(np.pi * 0.075**2, rel=0.15)

import json

import krippendorff
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image as Pillow
from scipy.spatial.distance import directed_hausdorff
from sklearn import metrics

import acinus
from acinus import AcinusError
from acinus.agreement import statistics
from acinus.images.annotations.geojson import write_geojson
from acinus.images.regions import Region
from acinus.measure.overlap import confusion, dice, hausdorff_px, iou

COUNTS = np.random.default_rng(0).integers(0, 3, (60, 4)) + np.random.default_rng(1).choice([0, 1, 6], (60, 1))


def test_icc_on_shrout_and_fleiss_1979():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert statistics.icc(ratings) == pytest.approx({"icc": 0.29, "icc_consistency": 0.71}, abs=0.005)


def test_limits_on_the_peak_flows_of_bland_and_altman_1986():
    large = np.array([494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427])
    mini = np.array([512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451])
    found = statistics.bland_altman(large, mini)
    assert [found["bias"], found["limit_low"], found["limit_high"]] == pytest.approx(
        [-2.1, -2.1 - 1.96 * 38.8, -2.1 + 1.96 * 38.8], abs=0.1
    )


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_cohens_kappa_against_scikit_learn(weights):
    expected = metrics.cohen_kappa_score(COUNTS[:, 0], COUNTS[:, 1], labels=range(9), weights=weights)
    assert statistics.cohen_kappa(COUNTS[:, 0], COUNTS[:, 1], weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("weights", "distance"), [(None, "nominal"), ("quadratic", "interval"), ("linear", lambda a, b, **_: abs(a - b))]
)
def test_fleiss_kappa_against_krippendorffs_alpha(weights, distance):
    """They differ only in whether chance draws a rating twice."""
    alpha = krippendorff.alpha(COUNTS.T, level_of_measurement=distance)
    assert 1 - statistics.fleiss_kappa(COUNTS, weights) == pytest.approx((1 - alpha) * COUNTS.size / (COUNTS.size - 1))


def test_rejection_under_both_rules():
    program, *raters = np.random.default_rng(0).integers(0, 2, (4, 200)).astype(float)
    raters = np.transpose(raters)
    lenient = np.where((raters == program[:, None]).any(axis=1), program, 1 - program)
    for rule, truth in (("majority", raters.sum(axis=1) >= 2), ("any", lenient)):
        found = statistics.rejection_scores(program, raters, rule)
        expected = metrics.precision_recall_fscore_support(truth, program, average="binary")[:3]
        assert (found["precision"], found["recall"], found["f1"]) == pytest.approx(expected)


def test_overlap_against_scikit_learn_and_scipy():
    first, second = (
        np.hypot(*np.ogrid[-y : 99 - y, -x : 99 - x]) < radius for x, y, radius in ((40, 40, 25), (52, 45, 30))
    )
    matrix = confusion(first, second, 2)
    assert dice(matrix, [1]) == pytest.approx(metrics.f1_score(first.ravel(), second.ravel()))
    assert iou(matrix, 1) == pytest.approx(metrics.jaccard_score(first.ravel(), second.ravel()))
    expected = directed_hausdorff(np.argwhere(second), np.argwhere(first))[0]
    assert hausdorff_px(first, second) == pytest.approx(expected, abs=0.5)


@pytest.fixture(scope="module")
def results(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    return folder, acinus.run_study(
        "mli", study[0], folder, samples=study[1], protocol="guideline", save_masks=True, workers=1
    )


def test_counts_against_the_results(results, tmp_path, cli):
    folder, run = results
    fields = run.details["fields"].query("verdict == 'accepted'")[["image", "field", "verdict", "count"]]
    fields.to_csv(tmp_path / "same.csv", index=False, sep=";")
    fields.assign(count=fields["count"] + 1, image=fields["image"].str[:-4]).to_excel(
        tmp_path / "generous.xlsx", index=False
    )
    assert (
        cli("agree", tmp_path / "same.csv", tmp_path / "generous.xlsx", "--results", folder, "-o", tmp_path / "out")[0]
        == 0
    )
    pairs = pd.read_csv(tmp_path / "out/pairs.csv").query("measure == 'count'").set_index(["rater", "reference"])
    columns = ["n", "exact", "within_one", "bias"]
    assert list(pairs.loc[("Acinus", "same"), [*columns, "kappa", "icc"]]) == [len(fields), 1, 1, 0, 1, 1]
    assert list(pairs.loc[("Acinus", "generous"), columns]) == [len(fields), 0, 1, -1]
    summary = pd.read_csv(tmp_path / "out/summary.csv").query("measure == 'count'")
    assert dict(zip(summary["kind"], summary["exact"], strict=True)) == {
        "rater with rater": 0,
        "Acinus with rater": 0.5,
    }
    assert (tmp_path / "out/figures/bland-altman-count.png").exists()


def test_values_for_each_animal(results, tmp_path):
    folder, run = results
    pd.DataFrame({"Animal": run.animals["animal"], "value": run.animals["mli_um"] - 2})[::-1].to_csv(
        tmp_path / "a.csv", index=False, sep=";", decimal=","
    )
    (pair,) = acinus.agree(tmp_path / "a.csv", results=folder).tables["pairs"].to_dict("records")
    assert (pair["n"], pair["bias"], pair["icc_consistency"]) == pytest.approx((6, 2, 1))


def test_grades_in_one_sheet_without_results(tmp_path):
    rows = [
        f"{rater},{image},{grade}"
        for image, grades in enumerate(COUNTS)
        for rater, grade in zip("abcd", grades, strict=True)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["rater,image,grade", *rows]))
    tables = acinus.agree(tmp_path / "a.csv", tmp_path / "out").tables
    assert len(tables["pairs"]) == 6
    assert tables["overall"]["fleiss_kappa"][0] == pytest.approx(statistics.fleiss_kappa(COUNTS))


def test_fitted_thresholds_reproduce_the_raters(study, tmp_path):
    """The raters here are Acinus itself, set to ignore small airspaces."""
    common = {"samples": study[1], "protocol": "guideline", "compartments": "none", "workers": 1}
    raters = acinus.run_study("mli", study[0], smallest_airspace_um2=450, **common)
    raters.details["fields"].to_csv(tmp_path / "counts.csv", index=False)
    acinus.run_study("mli", study[0], tmp_path / "run", smallest_airspace_um2=0, largest_free_cell_um2=0, **common)
    fit = acinus.agree(tmp_path / "counts.csv", tmp_path / "out", results=tmp_path / "run", fit_thresholds=True).tables[
        "thresholds"
    ]
    assert len(fit) == 6 + 1
    assert fit["error_held_out"].iloc[-1] < fit["error_before"].iloc[-1]
    again = acinus.run_study("mli", study[0], settings=tmp_path / "out/settings.toml", workers=1)
    assert list(again.images["septa"]) == list(raters.images["septa"])


def test_regions_and_masks(results, study, tmp_path):
    for rater, left in (("a", 100), ("b", 130)):
        (tmp_path / rater / "000").mkdir(parents=True)
        (tmp_path / rater / "000/0.geojson").write_bytes(
            write_geojson([Region("Vessel", shapely.box(left, 100, left + 100, 200))])
        )
    (row,) = (
        acinus.agree([tmp_path / "a", tmp_path / "b"], images=study[0], mpp=0.5).tables["outlines"].to_dict("records")
    )
    assert (row["dice"], row["accuracy"], row["hausdorff_um"]) == pytest.approx((0.7, 1 - 6000 / 300_000, 15))

    (tmp_path / "masks/000").mkdir(parents=True)
    Pillow.open(results[0] / "masks/000/0.tif.air.tif").resize((1200, 1000), Pillow.Resampling.NEAREST).save(
        tmp_path / "masks/000/0.png"
    )
    (row,) = (
        acinus.agree(tmp_path / "masks", tmp_path / "out", results=results[0]).tables["outlines"].to_dict("records")
    )
    assert (row["dice"], row["hausdorff_um"]) == (1, 0)


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        ("image,field,count\n000/0.tif,99,3", "row 2: 000/0.tif has no field '99'"),
        ("image,field,count\nx.tif,1,3", "row 2: the results have no image x.tif"),
        ("image,field,count\n000/0.tif,1,3\n000/0,1,4", "row 3: a already rated"),
        ("image,field,count\n000/0.tif,1,2.5", "row 2: count is 2.5"),
        ("image,field,verdict\n000/0.tif,1,yes", "row 2: verdict is 'yes'"),
        ("image,field,verdict,count\n000/0.tif,1,rejected,4", "row 2: a rejected field has a count"),
        ("animal,Anna,Ben\n000,1,2", "needs the columns"),
        ("animal,grade\n000,1", "no column grade"),
    ],
)
def test_doubtful_sheets_are_refused(results, tmp_path, sheet, cause):
    (tmp_path / "a.csv").write_text(sheet)
    with pytest.raises(AcinusError, match=cause):
        acinus.agree(tmp_path / "a.csv", results=results[0])


def test_results_from_a_newer_version_are_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(AcinusError, match="newer Acinus"):
        acinus.agree(tmp_path / "a.csv", results=tmp_path)

"""The two published protocols."""

import cv2
import numpy as np
import pytest
import shapely

import acinus
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import field
from acinus.simulate.render import Look, render
from validation import real, simulated


def test_guideline_counts_are_the_geometrys():
    lung = grow_lung(field((2500.0, 2500.0)), 55, seed=21)
    result, counts = simulated.line_counts(lung, render(lung, 1.0, Look(), 0), 1.0, "guideline")
    assert np.mean(counts[:, 0] == counts[:, 1]) >= 0.9
    assert result.mli_um == pytest.approx(len(counts) * 155.34 / counts[:, 0].sum())
    assert result.mli_um == pytest.approx(lung.truth.lm_with_walls_um, abs=2 * result.mli_se_um + 0.05 * result.mli_um)
    assert "few_fields" in result.flags


def test_guidelines_lie_on_the_papers_grid_and_are_rejected_for_what_they_touch(lobe):
    lung, rgb = lobe
    rows = acinus.mli(rgb, 1.0, protocol="guideline").tables["fields"]
    assert np.diff(np.unique([row["x_px"] for row in rows])) == pytest.approx(345.6, abs=1)
    assert np.diff(np.unique([row["y_px"] for row in rows])) == pytest.approx(133.5, abs=1)
    lines = [shapely.LineString([(row["x_px"] + side * 77.67, row["y_px"]) for side in (-1, 1)]) for row in rows]
    accepted = np.array([row["verdict"] == "accepted" for row in rows])
    assert np.mean(accepted == shapely.contains(lung.anatomy.parenchyma, lines)) > 0.88
    assert {"pleura", "airway"} <= {row["reason"] for row in rows}


@pytest.mark.parametrize("airspace", ["auto", "threshold"])
def test_ten_lines_count_every_transition(airspace):
    lung = grow_lung(field((440.0, 330.0)), 45, seed=2, septum_um=5)
    result, counts = simulated.line_counts(
        lung, render(lung, 0.5, Look(), 0), 0.5, "ten-lines", lines=30, airspace=airspace
    )
    assert len(counts) == 30
    assert result.mli_um == pytest.approx(30 * 439 / counts[:, 0].sum())
    if airspace == "auto":
        assert np.mean(counts[:, 0] == counts[:, 1]) >= 0.75
        assert result.mli_um == pytest.approx(lung.truth.lm_with_walls_um / 2, abs=2 * result.mli_se_um)


def test_the_threshold_recipe_removes_specks_of_either_kind():
    grey = np.full((400, 400), 230, np.uint8)
    grey[:, np.arange(400) % 100 // 20 == 2] = 120
    expected = cv2.resize(grey, None, fx=0.5, fy=0.5) > 175
    grey[200:202, 10:12], grey[200:202, 50:52] = 120, 230
    for level in (None, 175):
        air, _ = acinus.mli(grey, 0.5, compartments="none", airspace="threshold", grey_threshold=level).mask("air")
        np.testing.assert_array_equal(air, expected)


def test_reports_show_each_protocols_own_parts(study, tmp_path, cli):
    for protocol, table, words in (
        ("guideline", "fields", "accepted fields"),
        ("ten-lines", "homogeneity", "Homogeneity within groups"),
    ):
        assert (
            cli("mli", study[0], "--samples", study[1], "-o", tmp_path, "--protocol", protocol, "--workers", 1)[0] == 0
        )
        assert words in (tmp_path / "report.html").read_text()
        assert {path.stem for path in tmp_path.glob("*.csv")} & {"fields", "homogeneity"} == {table}


def test_the_guideline_agrees_with_dense_lines_on_a_real_lobe(data):
    assert abs(real.guideline_against_chords(data / "lung-lobes/images/mouse35-a.jpg", steps=2)["difference %"]) < 10

import cv2
import numpy as np
import pytest

import acinus
from acinus.images.grid import shrink
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import field
from acinus.simulate.render import Look, render
from acinus.simulate.study import fibrotic_lung
from acinus.tissue.marks import WIDE_FACTOR, find_marks

HEIGHT, WIDTH = 800, 1000
Y, X = np.mgrid[:HEIGHT, :WIDTH]
STROKE = np.abs(Y - 250 - X / 8) < 85
SURROUND = np.hypot(X - WIDTH / 2, Y - HEIGHT / 2) > 390


@pytest.fixture(scope="module")
def clean():
    lung = grow_lung(field((float(WIDTH), float(HEIGHT))), 35, seed=1)
    return lung, render(lung, 1.0, Look(lamp=(225, 222, 226)), seed=1)


def under(rgb, where, colour, blur=5):
    """Ink, or an eyepiece's stop, filters the light and lies out of focus."""
    cover = cv2.GaussianBlur(where.astype(np.float32), (0, 0), blur)[..., None]
    return (rgb * (1 - cover + cover * np.array(colour) / 255)).astype(np.uint8)


def with_bar(rgb, colour):
    marked = rgb.copy()
    marked[764:772, 776:976] = colour
    return cv2.putText(marked, "200 um", (810, 750), cv2.FONT_HERSHEY_SIMPLEX, 1, colour, 3)


MARKS = {
    "green pen": lambda rgb: under(rgb, STROKE, (40, 150, 90)),
    "pale green pen": lambda rgb: under(rgb, STROKE, (150, 210, 170)),
    "blue pen": lambda rgb: under(rgb, STROKE, (40, 70, 180)),
    "pale blue pen": lambda rgb: under(rgb, STROKE, (150, 180, 235)),
    "grey pen": lambda rgb: under(rgb, STROKE, (100, 100, 105)),
    "soft eyepiece": lambda rgb: under(rgb, SURROUND, (10, 10, 10), blur=15),
    "grey eyepiece": lambda rgb: under(rgb, SURROUND, (65, 60, 60)),
    "black frame": lambda rgb: np.pad(rgb[20:-20, 20:-20], ((20, 20), (20, 20), (0, 0))),
    "blue bar": lambda rgb: with_bar(rgb, (0, 0, 255)),
    "yellow bar": lambda rgb: with_bar(rgb, (255, 255, 0)),
    "bar in a box": lambda rgb: with_bar(cv2.rectangle(rgb.copy(), (760, 700), (990, 790), (255,) * 3, -1), (0, 0, 0)),
}


@pytest.mark.parametrize("name", MARKS)
def test_marks_are_neither_septa_nor_consolidation(clean, name):
    lung, rgb = clean
    marked = MARKS[name](rgb)
    result = acinus.mli(marked, 1.0)
    changed = np.abs(marked - rgb.astype(int)).max(axis=2) > 25
    assert result.mask("parenchyma")[0][changed].mean() < 0.02
    assert result.consolidation_area_mm2 < 0.002
    assert result.lm_um == pytest.approx(lung.truth.lm_um, rel=0.04)


def test_red_pen_is_not_measured_as_septa(clean):
    result = acinus.mli(under(clean[1], STROKE, (220, 50, 60)), 1.0)
    assert result.mask("parenchyma")[0][STROKE].mean() < 0.03
    assert result.lm_um == pytest.approx(clean[0].truth.lm_um, rel=0.04)


def test_pen_is_found_on_a_slide_too_large_to_hold(clean, monkeypatch):
    monkeypatch.setattr("acinus.tissue.survey.OVERVIEW_IN_MEMORY_PX", 0)
    monkeypatch.setattr("acinus.tissue.marks.LARGEST_PHOTO_PX", 0)
    result = acinus.mli(MARKS["green pen"](clean[1]), 1.0)
    assert result.mask("parenchyma")[0][STROKE].mean() < 0.02
    assert result.lm_um == pytest.approx(clean[0].truth.lm_um, rel=0.04)


@pytest.mark.parametrize("stain", ["trichrome", "sirius-red", "h&e"])
def test_stained_tissue_is_no_mark(stain):
    rgb = render(fibrotic_lung(0.5, 3, (1800.0, 1400.0)), 2.0, Look(stain, 1.4, fall_off=0.4), 3)
    assert find_marks(rgb, shrink(rgb, WIDE_FACTOR), 2.0) is None


@pytest.mark.parametrize("name", ["black frame", "grey eyepiece", "blue bar", "bar in a box"])
def test_marks_do_not_change_how_the_rest_is_read(clean, name):
    """Pale septa, and glass at one side, which a frame would wall in."""
    lung, rgb = clean
    pale = render(lung, 1.0, Look(density=0.6, lamp=(225, 222, 226)), seed=1)
    pale[X + Y < 750] = np.percentile(rgb, 80, axis=(0, 1))
    result = acinus.mli(MARKS[name](pale), 1.0)
    assert result.mask("parenchyma")[0][X + Y < 680].mean() < 0.02
    assert result.lm_um == pytest.approx(lung.truth.lm_um, rel=0.05)

"""What keeps a slide's memory small must not change its result."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import acinus
from acinus.images.grid import Box, crop, whole
from acinus.images.spill import SpilledPixels
from acinus.simulate.render import Look, render
from acinus.simulate.study import fibrotic_lung
from acinus.tissue.components import Components

sides = st.integers(1, 40)


@given(sides, sides, st.sampled_from([0, 0.3, 0.55, 0.8, 1]), st.sampled_from([4, 8]), st.integers(0, 99))
def test_components_agree_with_scipy(height, width, share, connectivity, seed):
    random = np.random.default_rng(seed)
    mask, other = random.random((2, height, width)) < [[[share]], [[0.5]]]
    labels, count = ndimage.label(mask, ndimage.generate_binary_structure(2, connectivity // 4))
    parts, chosen = Components(mask, connectivity), random.random(count + 1) < 0.5
    np.testing.assert_array_equal(parts.label_at(*np.indices(mask.shape)), labels)
    np.testing.assert_array_equal(parts.area, np.bincount(labels[mask], minlength=count + 1))
    np.testing.assert_array_equal(parts.count_in(other), np.bincount(labels[mask & other], minlength=count + 1))
    np.testing.assert_array_equal(parts.mask(chosen), chosen[labels] & mask)
    parts.paint(painted := np.zeros_like(mask), chosen, True)
    np.testing.assert_array_equal(painted, chosen[labels] & mask)
    for label, place in enumerate(ndimage.find_objects(labels), 1):
        box = parts.box(label).grown(1).clipped(whole(mask))
        assert (parts.box(label).slices, labels[parts.pixel_of(label)]) == (place, label)
        np.testing.assert_array_equal(parts.cut_out(label, box), labels[box.slices] == label)


@given(st.integers(-20, 70), st.integers(-20, 50), sides, sides)
def test_spilled_pixels_read_like_an_array(left, top, width, height):
    rgb = np.random.default_rng(0).integers(0, 256, (45, 61, 3), np.uint8)
    spilled, box = SpilledPixels(whole(rgb), 16), Box(left, top, left + width, top + height)
    for tile in reversed(whole(rgb).tiles(16)):
        spilled[tile.slices] = rgb[tile.slices]
    np.testing.assert_array_equal(crop(spilled, box), crop(rgb, box))


@pytest.mark.parametrize("analysis", [acinus.mli, acinus.fibrosis])
def test_strips_and_a_spilled_overview_change_no_number(analysis, monkeypatch):
    rgb = render(fibrotic_lung(0.2, 3, (1400.0, 2400.0)), 2.0, Look("sirius-red"), 3)
    tall = np.vstack([rgb] * 3)
    at_once = analysis(tall, 2.0, workers=2)
    monkeypatch.setattr("acinus.tissue.strips.STRIP_PX", 1)
    monkeypatch.setattr("acinus.tissue.survey.OVERVIEW_IN_MEMORY_PX", 1)
    assert dict(analysis(tall, 2.0, workers=2)) == dict(at_once)

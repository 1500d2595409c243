"""The measures on masks whose answers are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from acinus.images.grid import whole
from acinus.measure.airspaces import diameter_sums, find_pieces, fit_chances
from acinus.measure.chords import BIN_UM, BINS, chord_histogram, find_runs
from acinus.measure.intercepts import Intercepts, count_blocks
from acinus.measure.lines import septa_crossed, transitions
from acinus.measure.state import pixel_states


def tiles_of(air, region=None, size=4096):
    air = air.astype(np.uint8)
    region, image = np.ones_like(air) if region is None else region.astype(np.uint8), whole(air)
    for tile in image.tiles(size):
        held = tile.grown(1).clipped(image)
        yield pixel_states(air[held.slices], region[held.slices], held, tile.grown(1), image), tile


def line_sums(air, region=None):
    return Intercepts.from_counts(count_blocks(next(tiles_of(air, region))[0]), 1.0).sums()


def discs(shape, radii, pitch, shift=(0, 0)):
    y, x = np.indices(shape) + np.reshape(shift, (2, 1, 1))
    radius = np.take(radii, (x // pitch + y // pitch).astype(int) % len(radii))
    return np.hypot(x % pitch - pitch / 2, y % pitch - pitch / 2) < radius


def test_mean_chord_of_discs():
    sums = line_sums(discs((1000, 1000), [20], 47.3))
    assert 2 * sums["air_um"] / sums["crossings"] == pytest.approx(np.pi * 20 / 2, rel=0.01)
    assert sums["air_um"] / sums["line_um"] == pytest.approx(np.pi * 20**2 / 47.3**2, abs=0.01)


def test_the_border_of_a_region_is_no_intersection():
    region = discs((200, 200), [30], 100)
    assert line_sums(np.ones((200, 200)), region)["crossings"] == 0


def test_a_thin_diagonal_wall_stops_every_line_that_crosses_it():
    # Cauchy-Crofton in four directions: a diagonal of length n√2 is met by n + n + n√2 lines, twice each.
    assert line_sums(1 - np.eye(500))["crossings"] == pytest.approx(2 * 497 * (2 + 2**0.5), rel=0.01)


def small_fields():
    """Fields hardly larger than the airspaces, where leaving out cut ones would favour the small."""
    rng = np.random.default_rng(0)
    return [discs((230, 260), [15, 40], 90.0, rng.uniform(0, 180, 2)) for _ in range(60)]


def test_chords_are_corrected_for_edges():
    histogram = sum(chord_histogram([find_runs(*tile) for tile in tiles_of(air)], 1.0) for air in small_fields())
    true_mean = np.pi * (15**2 + 40**2) / (2 * (15 + 40))
    assert np.average((np.arange(BINS) + 0.5) * BIN_UM, weights=histogram) == pytest.approx(true_mean, rel=0.02)


def test_diameters_are_corrected_for_edges():
    chances = fit_chances(np.ones((230, 260), np.uint8))
    fields = [
        diameter_sums([find_pieces(*tile) for tile in tiles_of(air)], 1.0, 0, chances, 1) for air in small_fields()
    ]
    number, first = (sum(sums[f"diameter_{power}"] for sums in fields) for power in range(2))
    assert first / number == pytest.approx((30 + 80) / 2, rel=0.04)


@given(st.integers(0, 10_000), st.integers(17, 150))
def test_objects_are_joined_across_tiles(seed, size):
    rng = np.random.default_rng(seed)
    air, region = (
        ndimage.gaussian_filter(rng.normal(size=(150, 170)), sigma) > level for sigma, level in ((3, 0.02), (12, -0.02))
    )
    histograms = [chord_histogram([find_runs(*tile) for tile in tiles_of(air, region, n)], 1.0) for n in (size, 999)]
    np.testing.assert_allclose(*histograms)

    region[[0, -1]] = region[:, [0, -1]] = False
    labels, count = ndimage.label(air & region)
    uncut = set(range(1, count + 1)) - set(labels[ndimage.binary_dilation(~region)])
    sums = diameter_sums([find_pieces(*tile) for tile in tiles_of(air, region, size)], 1.0, 0, np.ones(1), 1)
    assert sums["airspaces"] == len(uncut)
    assert sums["diameter_2"] * np.pi / 4 == pytest.approx(np.isin(labels, list(uncut)).sum())


def line(text):
    return np.array([character == "." for character in text], np.uint8)


@pytest.mark.parametrize(
    ("text", "middles"), [("..##..#.", [3, 6.5]), ("##..#..##", [4.5]), ("###", []), ("...", []), ("..##", [])]
)
def test_a_guideline_counts_septa_that_it_crosses_completely(text, middles):
    assert septa_crossed(line(text)).tolist() == middles


def test_transitions_keep_their_gap_and_their_region():
    air = line("...#....###...##")
    assert transitions(air, np.ones(16, np.uint8), 0).tolist() == [3, 4, 8, 11, 14]
    assert transitions(air, np.ones(16, np.uint8), 4).tolist() == [3, 8, 14]
    assert transitions(air, line("........########"), 0).tolist() == [3, 4]

"""The default protocol: dense test lines over all the parenchyma."""

import math

import cv2
import numpy as np

from acinus.analyses.base import Column, Distribution, Flag, Job, Layer, Measurement, Sums, ratio
from acinus.analyses.lung import Lung
from acinus.analyses.mli.protocol import Protocol
from acinus.analyses.overlays import heat_overlay
from acinus.analyses.pictures import Picture, heat_picture
from acinus.images.grid import Array, Box, bounding_box, crop
from acinus.measure.airspaces import Pieces, diameter_sums, find_pieces, fit_chances
from acinus.measure.chords import BIN_UM, Runs, chord_histogram, find_runs
from acinus.measure.intercepts import BLOCK_PX, Intercepts, count_blocks, ratio_error
from acinus.measure.state import pixel_states
from acinus.parallel import map_in_order
from acinus.tissue.airspace import AirFinder
from acinus.tissue.classes import MAP_FACTOR, Compartment

DOMINANT_SHARE = 0.3
LEAST_WHOLE_AIR = 0.3
MAP_TICKS_UM = (20, 30, 45, 70, 100, 150)
CHANCE_GRID_PX = 2000


def _lm_error(sums: Sums) -> float:
    names = "samples", "air_um", "crossings", "air_squared", "air_by_crossings", "crossings_squared"
    return 2 * ratio_error(*(sums[name] for name in names))


def _median_chord(sums: Sums) -> float:
    below = np.cumsum([0, *sums["chords"]])
    return float(np.interp(below[-1] / 2, below, np.arange(len(below)) * BIN_UM)) if below[-1] else math.nan


def _surface_density(sums: Sums) -> float:
    return ratio(2000 * sums["crossings"], sums["line_um"])


def _surface_cm2(sums: Sums) -> float:
    share = ratio(sums["parenchyma_area_mm2"], sums["lung_area_mm2"])
    return float(_surface_density(sums) * share * sums["lung_volume_ml"] * 10)


def _diameter(order: int, meaning: str) -> Column:
    def value(sums: Sums) -> float:
        return ratio(sums[f"diameter_{order + 1}"], sums[f"diameter_{order}"])

    return Column(f"d{order}_um", f"D{order}", "µm", meaning, value, compared=order != 1)


COLUMNS = [
    Column(
        "lm_um",
        "Mean linear intercept, Lm",
        "µm",
        "Mean airspace chord: 2 × line length in air / boundaries crossed",
        lambda s: ratio(2 * s["air_um"], s["crossings"]),
        compared=True,
    ),
    Column(
        "lm_with_walls_um",
        "Lm with walls",
        "µm",
        "Mean chord plus one septum: 2 × line length / boundaries crossed",
        lambda s: ratio(2 * s["line_um"], s["crossings"]),
        compared=True,
    ),
    Column(
        "septal_thickness_um",
        "Septal thickness",
        "µm",
        "Line length in tissue / boundaries crossed",
        lambda s: ratio(s["line_um"] - s["air_um"], s["crossings"]),
        compared=True,
    ),
    Column(
        "air_fraction",
        "Air fraction",
        "",
        "Share of the parenchyma that is air",
        lambda s: ratio(s["air_um"], s["line_um"]),
        compared=True,
    ),
    Column(
        "sv_per_mm",
        "Surface density",
        "1/mm",
        "Alveolar surface per volume of parenchyma: 2 × boundaries crossed / line length",
        _surface_density,
        compared=True,
    ),
    _diameter(0, "Mean equivalent diameter d of whole airspaces"),
    _diameter(1, "Mean of d² over mean of d"),
    _diameter(2, "Mean of d³ over mean of d², which stresses the largest airspaces"),
    Column(
        "intersections",
        "Intersections",
        "",
        "Air-tissue boundaries crossed, two for a septum",
        lambda s: round(s["crossings"]),
    ),
    Column(
        "lm_se_um",
        "Sampling error of Lm",
        "µm",
        "Standard error of Lm, from how it varies between squares of 256 µm",
        _lm_error,
    ),
    Column(
        "median_chord_um",
        "Median chord",
        "µm",
        "Median length of whole chords, corrected for edges",
        _median_chord,
    ),
    Column(
        "airspaces",
        "Whole airspaces",
        "",
        "Airspaces that no edge cuts, on which D0 to D2 rest",
        lambda s: s["airspaces"],
    ),
    Column(
        "alveolar_surface_cm2",
        "Alveolar surface",
        "cm²",
        "Surface density × parenchyma's share of the lung × lung volume",
        _surface_cm2,
        compared=True,
        needs="lung_volume_ml",
    ),
]


class Chords(Protocol):
    distribution = Distribution("chords", "Chord length (µm)", BIN_UM)

    def columns(self) -> list[Column]:
        return COLUMNS

    def measure(self, lung: Lung, finder: AirFinder, job: Job) -> Measurement:
        grid, compartments = lung.survey.grid, lung.compartments
        blocks = grid.coarser(BLOCK_PX)
        counts = np.zeros((4, *blocks.shape), np.int32)

        def measure_afresh(tile: Box) -> tuple[Array, list[tuple[Runs, Runs]], Pieces]:
            held = tile.grown(1).clipped(grid.box)
            region = compartments.mask(Compartment.PARENCHYMA, held)
            used = bounding_box(region)
            region, held = region[used.slices], used.moved(*held[:2])
            states = pixel_states(finder.air(held), region, held, tile.grown(1), grid.box)
            return count_blocks(states), find_runs(states, tile), find_pieces(states, tile)

        def measure_tile(tile: Box) -> tuple[list[tuple[Runs, Runs]], Pieces]:
            labels = crop(compartments.labels, tile.grown(1).coarser(MAP_FACTOR))
            own, runs, pieces = job.remembered((tile, labels.tobytes()), lambda: measure_afresh(tile))
            counts[(slice(None), *tile.coarser(BLOCK_PX).slices)] = own
            return runs, pieces

        tiles = [tile for tile in grid.box.tiles(job.tile_px) if compartments.has_parenchyma(tile.grown(1))]
        runs, pieces = zip(*map_in_order(measure_tile, tiles, job.threads), strict=True)
        mpp = grid.mpp / self.settings.shrinkage
        intercepts = Intercepts.from_counts(counts, mpp)
        step = math.ceil(max(compartments.grid.shape) / CHANCE_GRID_PX)
        chances = fit_chances((compartments.labels[::step, ::step] == Compartment.PARENCHYMA.value).view(np.uint8))
        smallest = self.settings.smallest_airspace_um2 / self.settings.shrinkage**2
        sums = intercepts.sums() | diameter_sums(pieces, mpp, smallest, chances, step * MAP_FACTOR)
        local_lm = intercepts.local_lm_um()
        return Measurement(
            {**sums, "chords": chord_histogram(runs, mpp)},
            _diameter_flags(sums),
            layers={"local_lm_um": Layer(blocks, lambda box: crop(local_lm, box))},
            make_overlays=lambda: [heat_overlay("Local Lm (µm)", _on_scale(local_lm), blocks, MAP_TICKS)],
            pictures=lambda: [_local_lm_picture(lung, local_lm)],
        )

    def methods(self) -> str:
        return (
            "Test lines 1 µm apart were laid over all the parenchyma in four directions. The mean linear intercept "
            "(Lm) is the mean airspace chord, 2·L_air / I, where L_air is the length of line in air and I the number "
            "of air-tissue boundaries crossed. It does not include the septa. D0, D1 and D2 come from the equivalent "
            f"diameters of whole airspaces of at least {self.settings.smallest_airspace_um2:g} µm². Whole chords and "
            "airspaces were weighted by the inverse of their chance of fitting within the measured region "
            "(Miles-Lantuéjoul)."
        )


def _diameter_flags(sums: Sums) -> list[Flag]:
    if not sums["airspaces"]:
        return [Flag("no_whole_airspace", "D0 to D2 are empty: every airspace is cut by an edge.", serious=False)]
    flags = []
    if sums["largest_diameter_3"] > DOMINANT_SHARE * sums["diameter_3"]:
        flags.append(
            Flag(
                "d2_dominated",
                "One airspace dominates D2, so a single missed septum could change it.",
                serious=False,
            )
        )
    if sums["whole_air_um2"] < LEAST_WHOLE_AIR * sums["air_um2"]:
        flags.append(
            Flag(
                "few_whole_airspaces",
                "Most air lies in spaces that an edge cuts, so D0 to D2 describe the smaller ones.",
                serious=False,
            )
        )
    return flags


def _on_scale(lm_um: Array) -> Array:
    """The scale is the same for every image, so that maps can be compared."""
    return np.asarray(
        np.log(np.maximum(lm_um, 1) / MAP_TICKS_UM[0]) / np.log(MAP_TICKS_UM[-1] / MAP_TICKS_UM[0]), np.float32
    )


MAP_TICKS = list(zip(map(str, MAP_TICKS_UM), _on_scale(np.array(MAP_TICKS_UM)), strict=True))


def _local_lm_picture(lung: Lung, local_lm: Array) -> Picture:
    # Blocks outside the parenchyma take a neighbour's value, or smoothing would darken the rim.
    filled = np.where(np.isnan(local_lm), cv2.dilate(np.nan_to_num(local_lm), np.ones((3, 3), np.uint8)), local_lm)
    shares = lung.view.resampled(_on_scale(filled), BLOCK_PX, smooth=True)
    shown = lung.view.resampled(lung.compartments.labels, MAP_FACTOR) == Compartment.PARENCHYMA.value
    return heat_picture(lung.view, shares, shown, "local-lm", "Local Lm (µm)", MAP_TICKS)

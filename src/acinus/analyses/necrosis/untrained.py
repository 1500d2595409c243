"""Both phases without training, from what defines the lesion: solid tissue, then even eosin without nuclei."""

from dataclasses import dataclass

import cv2
import numpy as np

from acinus.analyses.lung import Lung
from acinus.images.grid import Array, Box, bounding_box, whole
from acinus.parallel import for_each
from acinus.tissue import nuclei
from acinus.tissue.classes import ALVEOLAR, MAP_FACTOR
from acinus.tissue.compartments import spread_squares
from acinus.tissue.components import Components, disc
from acinus.tissue.engulfed import engulfed
from acinus.tissue.nuclei import Cellularity

# Sizes are in pixels of the compartment map, which are 4 µm.
SOLID_WINDOW, SOLID_SHARE = 13, 0.8
NARROWEST_LESION, WIDEST_GAP = 17, 21
TILE_PX, SAMPLE_PX = 512, 96
CORE_SIGMA, EDGE_SIGMA = 6.0, 4.5
NARROWEST_CORE, NARROWEST_NECROSIS = 11, 15
# Shares of the area that are nuclei: in the core of a necrosis, and at least at its edge.
CORE_NUCLEI, EDGE_NUCLEI = 0.012, 0.025
EDGE_OF_VIABLE = 0.65  # The edge may also have this share of the viable lesion's nuclei.
CROWDED = 0.1
MOST_ALIGNED = 0.42  # Muscle and scar run in one direction.
BLOOD_HUE = 1.35  # Blood absorbs this much more blue, for its green, than the slide's eosin.
LEAST_GRAIN = 0.022  # Oedema is smoother than anything that was once cells.
CONTEXT = 40


def solid_tissue(lung: Lung) -> Array:
    """Phase 1. It leans to sensitivity, so small airspaces within a lesion belong to it."""
    dense = cv2.blur(lung.compartments.stain.share, (SOLID_WINDOW,) * 2) > 255 * SOLID_SHARE
    searched = lung.compartments.among(*ALVEOLAR) | engulfed(lung.compartments, dense)
    solid = cv2.morphologyEx((dense & searched).view(np.uint8), cv2.MORPH_OPEN, disc(NARROWEST_LESION))
    # The window takes a few pixels off each side.
    solid = cv2.erode(cv2.dilate(solid, disc(WIDEST_GAP + 8)), disc(WIDEST_GAP))
    return np.asarray((solid > 0) & searched)


@dataclass(frozen=True)
class Texture:
    """Bytes on the compartment map's grid."""

    core_nuclei: Array
    edge_nuclei: Array
    hue: Array
    is_even: Array  # Neither fibrous nor fluid.


NUCLEI_GAIN, HUE_GAIN = 4, 100


def _texture(lung: Lung, lesions: Array, threads: int) -> Texture:
    """Phase 2 reads fine detail only in tiles that hold a lesion."""
    grid, share = lung.survey.grid, lung.compartments.stain.share
    finder = Cellularity.fitted_to(
        lung.survey.read_evenly_lit(box.clipped(grid.box)) for box in spread_squares(lesions, 40, SAMPLE_PX)
    )
    core_nuclei, edge_nuclei, hue = np.zeros((3, *lesions.shape), np.uint8)
    texture = Texture(core_nuclei, edge_nuclei, hue, np.zeros_like(lesions))

    def look(tile: Box) -> None:
        own = bounding_box(lesions[tile.slices]).moved(*tile[:2])
        held = own.grown(CONTEXT).clipped(whole(lesions))
        layers = finder.describe(lung.survey.read_evenly_lit(held.finer(MAP_FACTOR))).astype(np.float32)
        # A tissue's edge is dark against glass, like a nucleus, so it has no say.
        weight = cv2.erode((share[held.slices] > 127).view(np.uint8), disc(5)).astype(np.float32)

        # Capped, or a rim of debris would reach far into a small necrosis.
        layers[..., nuclei.NUCLEI] = np.minimum(
            cv2.GaussianBlur(layers[..., nuclei.NUCLEI] * weight, (0, 0), 2), 255 * CROWDED
        )

        def mean(layer: int, sigma: float) -> Array:
            total, count = (cv2.GaussianBlur(values, (0, 0), sigma) for values in (layers[..., layer] * weight, weight))
            return np.asarray((total / np.maximum(count, 1e-3))[own.inside(held)])

        green, slope = np.maximum(mean(nuclei.GREEN, CORE_SIGMA), 1), mean(nuclei.SLOPE, CORE_SIGMA)
        aligned = np.hypot(mean(nuclei.ACROSS, CORE_SIGMA) - 128, mean(nuclei.DIAGONAL, CORE_SIGMA) - 128)
        texture.core_nuclei[own.slices] = cv2.convertScaleAbs(mean(nuclei.NUCLEI, CORE_SIGMA), alpha=NUCLEI_GAIN)
        texture.edge_nuclei[own.slices] = cv2.convertScaleAbs(mean(nuclei.INTACT, EDGE_SIGMA), alpha=NUCLEI_GAIN)
        texture.hue[own.slices] = cv2.convertScaleAbs(mean(nuclei.BLUE, CORE_SIGMA) / green, alpha=HUE_GAIN)
        texture.is_even[own.slices] = (aligned < MOST_ALIGNED * slope) & (
            slope > LEAST_GRAIN * nuclei.SLOPE_GAIN * green
        )

    for_each(look, [tile for tile in whole(lesions).tiles(TILE_PX) if lesions[tile.slices].any()], threads)
    return texture


def cell_poor_necrosis(lung: Lung, lesions: Array, threads: int) -> Array:
    """A region grows from a core that is surely necrotic. Debris is full of nuclear fragments, so it stays out."""
    if not lesions.any():
        return lesions
    texture, unit = _texture(lung, lesions, threads), 255 * NUCLEI_GAIN
    viable = lesions & (texture.core_nuclei > EDGE_NUCLEI * unit)
    typical_nuclei = np.median(texture.edge_nuclei[viable]) if viable.any() else 0
    typical_hue = np.median(texture.hue[viable if viable.any() else lesions])
    tissue = cv2.blur(lung.compartments.stain.share, (5, 5)) > 127
    possible = lesions & tissue & (texture.hue < max(BLOOD_HUE * typical_hue, typical_hue + 0.15 * HUE_GAIN))
    cores = possible & texture.is_even & (texture.core_nuclei < CORE_NUCLEI * unit)
    poor = possible & (texture.edge_nuclei < max(EDGE_NUCLEI * unit, EDGE_OF_VIABLE * typical_nuclei))
    poor_wide = cv2.morphologyEx(
        cv2.morphologyEx(poor.view(np.uint8), cv2.MORPH_CLOSE, disc(5)), cv2.MORPH_OPEN, disc(NARROWEST_NECROSIS)
    )
    regions = Components(poor_wide, connectivity=4)
    has_core = regions.count_in(cv2.erode(cores.view(np.uint8), disc(NARROWEST_CORE), borderValue=0)) > 0
    return regions.mask(has_core & (2 * regions.count_in(texture.is_even) > regions.area)).view(bool)

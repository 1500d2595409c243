"""Macenko's colour normalisation (A method for normalizing histology slides for quantitative analysis, 2009)."""

import cv2
import numpy as np

from acinus.images.grid import Array, enlarge
from acinus.tissue.coarse import TO_MAP
from acinus.tissue.stains import HAEMATOXYLIN_AND_EOSIN
from acinus.tissue.survey import OPTICAL_DENSITY, OVERVIEW_TILE_PX, Survey
from acinus.tissue.white import CELL_PX

# How much haematoxylin and eosin a dark pixel gets.
TARGET_AMOUNTS = np.array([1.0, 0.8])


def macenko_matrix(survey: Survey, lung: Array) -> Array:
    """Takes this image's optical densities to the target's. What neither stain explains, such as blood, is kept."""
    samples = []
    stride = max(1, int((np.count_nonzero(lung) / 25_000) ** 0.5))
    for tile in survey.overview.grid.box.tiles(OVERVIEW_TILE_PX):
        rgb = survey.evenly_lit(survey.overview.read(tile), tile, CELL_PX)
        samples.append(rgb[::stride, ::stride][enlarge(lung, TO_MAP, tile)[::stride, ::stride] > 0])
    density = OPTICAL_DENSITY[np.concatenate(samples)]
    density = density[density.mean(axis=1) > 0.6 * survey.strength]
    if len(density) < 100:
        return np.eye(3)
    axes = np.linalg.eigh(density.T @ density)[1][:, ::-1].T
    main, across = axes[0] * np.sign(axes[0].sum()), axes[1]
    angles = np.percentile(np.arctan2(density @ across, density @ main), [1, 99])
    if angles[1] - angles[0] < 0.02:  # A grey image has no stains to separate.
        return np.eye(3)
    stains = np.cos(angles)[:, None] * main + np.sin(angles)[:, None] * across
    stains = stains[np.argsort(-stains[:, 0])]  # Haematoxylin absorbs more red.
    source, target = (
        np.vstack([pair, np.cross(*pair) / np.linalg.norm(np.cross(*pair))])
        for pair in (stains, HAEMATOXYLIN_AND_EOSIN)
    )
    unmix = np.linalg.inv(source)
    gains = TARGET_AMOUNTS / np.maximum(np.percentile(density @ unmix[:, :2], 99, axis=0), 1e-3)
    matrix: Array = (unmix * [*gains, gains.mean()] @ target).T
    return matrix


def normalise(evenly_lit: Array, matrix: Array) -> Array:
    return cv2.convertScaleAbs(cv2.exp(cv2.transform(cv2.LUT(evenly_lit, OPTICAL_DENSITY), -matrix)), alpha=255)

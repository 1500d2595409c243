"""How each stain colours nuclei, cytoplasm, collagen and blood."""

import cv2
import numpy as np

from acinus.images.grid import Array
from acinus.tissue.stains import HAEMATOXYLIN_AND_EOSIN
from acinus.tissue.survey import OPTICAL_DENSITY

NUCLEI, CYTOPLASM, COLLAGEN, BLOOD = range(4)
# Optical density in red, green and blue of one unit of each.
PALETTES = {
    "h&e": np.array([[0.60, 0.80, 0.38], [0.10, 0.50, 0.22], [0.08, 0.48, 0.25], [0.10, 0.95, 0.75]], "f4"),
    "sirius-red": np.array([[0.25, 0.32, 0.52], [0.08, 0.20, 0.62], [0.18, 1.00, 0.65], [0.06, 0.28, 1.10]], "f4"),
    "trichrome": np.array([[0.60, 0.85, 0.62], [0.20, 0.58, 0.38], [0.85, 0.48, 0.14], [0.20, 1.10, 0.90]], "f4"),
}


def to_rgb(optical_density: Array, white: Array | float = 255.0) -> Array:
    return cv2.convertScaleAbs(cv2.exp(-optical_density) * np.float32(white))


def recolour(rgb: Array, palette: Array, collagen_share: Array | float, white: Array | float = 255.0) -> Array:
    """An H&E image in another stain. `collagen_share` of its eosin is taken to be collagen."""
    density = cv2.LUT(rgb, OPTICAL_DENSITY) + np.log(np.float32(white) / 255)
    amounts = cv2.transform(density, np.linalg.pinv(PALETTES["h&e"][[NUCLEI, CYTOPLASM]]).T)
    nuclei, eosin = cv2.split(amounts)
    # Pink that is redder than the palette's unmixes to less than no haematoxylin.
    eosin, nuclei = eosin + 1.9 * np.minimum(nuclei, 0), np.maximum(nuclei, 0)
    collagen = eosin * np.float32(collagen_share)
    return to_rgb(cv2.transform(cv2.merge([nuclei, eosin - collagen, collagen]), palette[:BLOOD].T), white)


def shifted_stain(images: Array, rng: np.random.Generator) -> Array:
    """A batch of H&E images as from another staining run, under another lamp."""
    stains = np.vstack([HAEMATOXYLIN_AND_EOSIN, (0.27, 0.57, 0.78)])  # The third takes up what they don't explain.
    mixing = np.linalg.inv(stains) * np.exp(rng.uniform(-0.4, 0.4, 3)) @ stains
    white = 255 * np.exp(rng.uniform(-0.12, 0.12, 3))
    return np.stack([to_rgb(cv2.transform(cv2.LUT(rgb, OPTICAL_DENSITY), mixing.T), white) for rgb in images])

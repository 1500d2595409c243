"""Separating stains by their colour."""

import cv2
import numpy as np

from acinus.images.grid import Array
from acinus.tissue.survey import OPTICAL_DENSITY

# Optical density in red, green and blue, as Ruifrok and Johnston measured it.
HAEMATOXYLIN_AND_EOSIN = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])


def unmix(rgb: Array, stains: Array) -> Array:
    """How much of each stain lies in each pixel, against a pure white."""
    return cv2.transform(cv2.LUT(rgb, OPTICAL_DENSITY), np.linalg.pinv(stains).T)

"""How blurred an image is, judged from its walls."""

from collections.abc import Iterable

import cv2
import numpy as np

from acinus.images.grid import Array

# Walls are sharp at this scale in any focused image. Finer detail would measure the camera's noise.
FINE_UM, COARSE_UM = 1.0, 2.5


def sharpness(densities: Iterable[Array]) -> float:
    """How much steeper the edges are at a fine scale than at a coarse one. It falls towards 1 with blur."""
    energy = np.zeros(2)
    for density in densities:
        for index, sigma in enumerate((FINE_UM, COARSE_UM)):
            smooth = cv2.GaussianBlur(density.astype(np.float32), (0, 0), sigma)
            energy[index] += sum(np.square(np.diff(smooth, axis=axis)).sum() for axis in range(2))
    return float(np.sqrt(energy[0] / energy[1])) if energy[1] else 1.0

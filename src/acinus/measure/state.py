"""What the measures see of a pixel."""

import numpy as np

from acinus.images.grid import Array, Box

EXCLUDED, TISSUE, AIR = range(3)


def pixel_states(air: Array, region: Array, held: Box, wanted: Box, image: Box) -> Array:
    """States in `wanted`, from masks that hold its part within the image.

    The image's outermost pixels are excluded, so every line and airspace ends on a pixel that some tile owns.
    """
    states = np.zeros((wanted.height, wanted.width), np.uint8)
    inner = held.clipped(image.grown(-1))
    if inner.width > 0 and inner.height > 0:
        np.multiply(air[inner.inside(held)] + 1, region[inner.inside(held)], out=states[inner.inside(wanted)])
    return states

"""To the network, a necrotic centre or a patch of scar can look like a vessel full of blood."""

import cv2
import numpy as np

from acinus.images.grid import Array
from acinus.images.regions import paint
from acinus.tissue.classes import ALVEOLAR, STRUCTURES, Compartment
from acinus.tissue.compartments import CompartmentMap
from acinus.tissue.components import Components, disc


def engulfed(compartments: CompartmentMap, dense: Array) -> Array:
    """The airways, vessels and other tissue that have no lumen and lie mostly within solid parenchyma."""
    labels = compartments.labels
    solid = dense & compartments.among(*ALVEOLAR)
    structures = compartments.among(*STRUCTURES).view(np.uint8)
    parts, rims = Components(structures, connectivity=8), Components(cv2.dilate(structures, disc(5)), connectivity=8)
    solid_rim = rims.count_in(solid)
    in_lesion = (solid_rim > 0) & (
        2 * solid_rim >= rims.count_in((structures == 0) & (labels != Compartment.GLASS.value))
    )
    found = rims.mask(in_lesion).view(bool)
    parts.paint(found, parts.count_in(dense) < 0.7 * parts.area, False)
    for region in compartments.drawn:  # What a person drew stands.
        paint(structures, compartments.grid, region.shape, 0)
    return np.asarray(found & (structures > 0))

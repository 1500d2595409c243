"""Label images and masks that users made."""

from pathlib import Path

import numpy as np

from acinus.errors import AcinusError
from acinus.images.formats.photo import Pillow
from acinus.images.grid import Array, Box, Grid
from acinus.images.opening import decoder_errors
from acinus.images.source import MAX_PIXELS_IN_MEMORY, check_size

LABEL_IMAGES = (".png", ".tif", ".tiff")


def read_label_image(path: Path, size: tuple[int, int] | None = None) -> Array:
    """The stored values, not their colours. It may be scaled, but must have the shape of an image of `size`."""
    with decoder_errors(), Pillow.open(path) as picture:
        check_size(*picture.size, MAX_PIXELS_IN_MEMORY, "Save it at a coarser scale.")
        values = np.asarray(picture)
    if values.ndim == 3:
        if np.ptp(values[..., :3] if values.shape[2] > 2 else values[..., :1], axis=2).any():
            raise AcinusError(f"{path.name} is in colour. Save it with one number for each pixel.")
        values = values[..., 0]
    height, width = values.shape
    if size and abs(width * size[1] / size[0] - height) > 2 + 0.005 * height:
        raise AcinusError(
            f"{path.name} is {width} × {height}, which is not the shape of its image, {size[0]} × {size[1]}."
        )
    return values


def labels_on_grid(labels: Array, file_size: tuple[int, int], grid: Grid, box: Box | None = None) -> Array:
    """A label image that covers the whole file, at any size, sampled at the centres of a grid's pixels."""
    left, top, right, bottom = box or grid.box
    columns, rows = (
        np.minimum((np.arange(*span) + 0.5) * step * held / full, held - 1).astype(int)
        for span, step, held, full in zip(
            ((left, right), (top, bottom)), grid.step, labels.shape[::-1], file_size, strict=True
        )
    )
    sampled: Array = labels[np.ix_(rows, columns)]
    return sampled

"""Agreement of masks and drawn regions."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from acinus.agreement.options import AgreementOptions
from acinus.agreement.ratings import PROGRAM, Results, rater_names
from acinus.analyses.base import Row
from acinus.errors import AcinusError
from acinus.images.annotations import READERS, match_files, read_annotations
from acinus.images.files import ImageFile, find_images, open_source
from acinus.images.grid import Array, Grid
from acinus.images.labels import LABEL_IMAGES, labels_on_grid, read_label_image
from acinus.images.regions import CLASS_COLOURS, paint
from acinus.images.source import Scale
from acinus.measure.overlap import confusion, dice, hausdorff_px
from acinus.study.calibration import calibrated, given_scales

LARGEST_GRID_PX = 36_000_000
CLASSES = list(CLASS_COLOURS)
Frame = tuple[tuple[int, int], Scale]  # An image's size in pixels, and its scale.


def compare_outlines(folders: Sequence[Path], results: Results | None, options: AgreementOptions) -> pd.DataFrame:
    drawn = any(path.suffix.lower() in READERS for path in folders[0].rglob("*"))
    frames = _frames(folders[0], drawn, results, options)
    suffixes = list(READERS) if drawn else LABEL_IMAGES
    files = {
        name: match_files(folder, list(frames), suffixes)
        for name, folder in zip(rater_names(folders), folders, strict=True)
    }
    if results:
        own = {
            image: results.folder / (f"annotations/{image}.geojson" if drawn else f"masks/{image}.{options.layer}.tif")
            for image in frames
        }
        if not all(path.exists() for path in own.values()):
            raise AcinusError(
                f"{results.folder} has no masks of the layer {options.layer}. Run the analysis with --save-masks."
            )
        files[PROGRAM] = own
    rows = []
    for image, frame in frames.items():
        raters = [rater for rater in files if image in files[rater]]
        if len(raters) > 1:
            grid = _grid(frame)
            maps = {
                rater: _class_map(files[rater][image], grid) if drawn else _mask(files[rater][image], frame, grid)
                for rater in raters
            }
            for reference, rater in combinations(raters, 2):
                layers = (
                    _layers(maps[rater], maps[reference])
                    if drawn
                    else [(options.layer if results else "mask", maps[rater], maps[reference], True)]
                )
                rows += [
                    {"image": image, "layer": name, "rater": rater, "reference": reference, **_scores(grid, *masks)}
                    for name, *masks in layers
                ]
    if not rows:
        raise AcinusError(
            "No image was outlined twice. Give two raters' folders with files named alike, or one and --results."
        )
    return pd.DataFrame(rows)


def _frames(first: Path, drawn: bool, results: Results | None, options: AgreementOptions) -> dict[str, Frame]:
    if results:
        return {
            name: (tuple(entry["size"]), Scale(**entry["scale"]))
            for name, entry in results.inputs.items()
            if entry["size"]
        }
    if drawn and not options.images:
        raise AcinusError("Regions need the size and scale of their images. Give --results, or --images.")
    return {file.name: _frame(file, options.mpp) for file in find_images([Path(options.images or first)])}


def _frame(file: ImageFile, mpp: float | None) -> Frame:
    with closing(open_source(file.path, file.scene)) as source:
        image, _ = calibrated(source, given_scales(None, mpp))
    return (image.width, image.height), image.scale


def _grid(frame: Frame) -> Grid:
    (width, height), scale = frame
    mpp = max(scale.x, scale.y) * math.ceil(math.sqrt(width * height / LARGEST_GRID_PX))
    step = mpp / scale.x, mpp / scale.y
    return Grid(mpp, max(1, round(width / step[0])), max(1, round(height / step[1])), step)


def _mask(path: Path, frame: Frame, grid: Grid) -> Array:
    mask: Array = labels_on_grid(read_label_image(path, frame[0]), frame[0], grid) > 0
    return mask


def _class_map(path: Path, grid: Grid) -> Array:
    classes = np.full(grid.shape, CLASSES.index("Glass"), np.uint8)
    for region in read_annotations(path):
        paint(classes, grid, region.shape, CLASSES.index(region.name))
    return classes


def _layers(classes: Array, reference: Array) -> Iterator[tuple[str, Array, Array, Array]]:
    """Each class that the reference drew, and the lung as a whole if it drew parenchyma."""
    counted = (classes != CLASSES.index("Ignore")) & (reference != CLASSES.index("Ignore"))
    names = [CLASSES[index] for index in np.unique(reference) if CLASSES[index] not in ("Glass", "Ignore")]
    if "Parenchyma" in names:
        yield "Lung", classes != CLASSES.index("Glass"), reference != CLASSES.index("Glass"), counted
    for name in names:
        # To a rater who drew no consolidation, it is parenchyma.
        members = [name, "Consolidation"] if name == "Parenchyma" and "Consolidation" not in names else [name]
        yield (
            name,
            np.isin(classes, [CLASSES.index(member) for member in members]),
            reference == CLASSES.index(name),
            counted,
        )


def _scores(grid: Grid, mask: Array, reference: Array, counted: Array | bool) -> Row:
    matrix = confusion(np.where(counted, reference, np.uint8(2)), mask, 2)
    distance = hausdorff_px(mask & counted, reference & counted) * grid.mpp
    return {"dice": dice(matrix, [1]), "accuracy": np.trace(matrix) / matrix.sum(), "hausdorff_um": distance}

"""Agreement of masks and drawn regions."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from acinus.agreement.detections import matched_regions, pooled_detections
from acinus.agreement.options import AgreementOptions
from acinus.agreement.ratings import PROGRAM, Results, rater_names
from acinus.analyses.base import Row
from acinus.errors import AcinusError
from acinus.images.annotations.matching import is_unrelated, match_files
from acinus.images.annotations.reading import READERS, drawn_classes, read_annotations_on
from acinus.images.files import ImageFile, find_images
from acinus.images.grid import Array, Grid
from acinus.images.labels import LABEL_IMAGES, labels_on_grid, read_label_image
from acinus.images.opening import open_source
from acinus.images.regions import CLASS_COLOURS, paint
from acinus.images.source import Scale
from acinus.measure.overlap import confusion, dice, hausdorff_px
from acinus.study.calibration import calibrated, given_scales

LARGEST_GRID_PX = 36_000_000
CLASSES = list(CLASS_COLOURS)
COUNTABLE = ("Lesion", "Necrosis", "Debris", "Fibrosis")


class Frame(NamedTuple):
    file: ImageFile
    size: tuple[int, int]
    scale: Scale


def compare_outlines(
    folders: Sequence[Path], results: Results | None, options: AgreementOptions
) -> dict[str, pd.DataFrame]:
    drawn = any(path.suffix.lower() in READERS and not is_unrelated(path) for path in folders[0].rglob("*"))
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
    rows, classes = [], {rater: _classes_in(own.values()) if drawn else [] for rater, own in files.items()}
    for image, frame in frames.items():
        raters = [rater for rater in files if image in files[rater]]
        if len(raters) > 1:
            grid = _grid(frame)
            maps = {rater: (_class_map if drawn else _mask)(files[rater][image], frame, grid) for rater in raters}
            for reference, rater in combinations(raters, 2):
                layers = (
                    _layers(maps[rater], maps[reference], classes[reference])
                    if drawn
                    else [(options.layer if results else "mask", maps[rater], maps[reference], True)]
                )
                rows += [
                    {
                        "image": image,
                        "layer": name,
                        "rater": rater,
                        "reference": reference,
                        **_scores(grid, name, *masks),
                    }
                    for name, *masks in layers
                ]
    if not rows:
        raise AcinusError(
            "No image was outlined twice. Give two raters' folders with files named alike, or one and --results."
        )
    tables = {
        "outlines": pd.DataFrame(rows)[["image", "layer", "rater", "reference", "dice", "accuracy", "hausdorff_um"]]
    }
    detected = [row for row in rows if "right" in row]
    return tables | ({"detections": pooled_detections(detected)} if detected else {})


def _frames(first: Path, drawn: bool, results: Results | None, options: AgreementOptions) -> dict[str, Frame]:
    if results:
        return {
            name: Frame(
                ImageFile(name, Path(entry["path"]), entry["scene"]), tuple(entry["size"]), Scale(**entry["scale"])
            )
            for name, entry in results.inputs.items()
            if entry["measured"]
        }
    if drawn and not options.images:
        raise AcinusError("Regions need the size and scale of their images. Give --results, or --images.")
    return {file.name: _frame(file, options.mpp) for file in find_images([Path(options.images or first)])}


def _frame(file: ImageFile, mpp: float | None) -> Frame:
    with closing(open_source(file.path, file.scene)) as source:
        image, _ = calibrated(source, given_scales(None, mpp))
    return Frame(file, (image.width, image.height), image.scale)


def _grid(frame: Frame) -> Grid:
    _, (width, height), scale = frame
    mpp = max(scale.x, scale.y) * math.ceil(math.sqrt(width * height / LARGEST_GRID_PX))
    step = mpp / scale.x, mpp / scale.y
    return Grid(mpp, max(1, round(width / step[0])), max(1, round(height / step[1])), step)


def _mask(path: Path, frame: Frame, grid: Grid) -> Array:
    mask: Array = labels_on_grid(read_label_image(path, frame.size), frame.size, grid) > 0
    return mask


def _class_map(path: Path, frame: Frame, grid: Grid) -> Array:
    classes = np.full(grid.shape, CLASSES.index("Glass"), np.uint8)
    for region in read_annotations_on(path, frame.file):
        paint(classes, grid, region.shape, CLASSES.index(region.name))
    return classes


def _layers(classes: Array, reference: Array, names: Sequence[str]) -> Iterator[tuple[str, Array, Array, Array]]:
    """`names` are the classes that the reference drew on any image, so that a false find counts where it drew none."""

    def among(own: Array, members: Sequence[str]) -> Array:
        return np.isin(own, [CLASSES.index(member) for member in members])

    counted = ~(among(classes, ["Ignore"]) | among(reference, ["Ignore"]))
    if "Parenchyma" in names:
        yield "Lung", ~among(classes, ["Glass"]), ~among(reference, ["Glass"]), counted
    # A lesion includes its necrosis. To a rater who drew no solid tissue, that is parenchyma.
    within = {
        "Lesion": ["Necrosis", "Debris"],
        "Parenchyma": [n for n in ("Consolidation", *COUNTABLE) if n not in names],
    }
    for name in names:
        members = [name, *within.get(name, [])]
        yield name, among(classes, members), among(reference, members), counted


def _classes_in(files: Iterable[Path]) -> list[str]:
    drawn = {name for path in files for name in drawn_classes(path)}
    return [name for name in CLASSES if name in drawn - {"Glass", "Ignore"}]


def _scores(grid: Grid, layer: str, mask: Array, reference: Array, counted: Array | bool) -> Row:
    matrix = confusion(np.where(counted, reference, np.uint8(2)), mask, 2)
    distance = hausdorff_px(mask & counted, reference & counted) * grid.mpp
    row = {
        "dice": dice(matrix, [1]),
        "accuracy": np.trace(matrix) / matrix.sum(),
        "hausdorff_um": distance,
        "matrix": matrix,
    }
    return row | (
        matched_regions(mask & counted, reference & counted, grid.mpp**2) if layer.capitalize() in COUNTABLE else {}
    )

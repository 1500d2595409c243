"""Measuring one image of a study, and saving its files. This is what runs in a worker."""

import traceback
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2

from acinus.analyses.base import Analysis, Flag, Job, Layer, Measurement, Row
from acinus.analyses.overlays import Legend
from acinus.errors import AcinusError
from acinus.images.annotations import read_annotations
from acinus.images.files import ImageFile, open_source
from acinus.images.geojson import write_geojson
from acinus.images.regions import Region
from acinus.images.source import Scale, Source
from acinus.parallel import map_in_order
from acinus.study.calibration import calibrated, check_scale

MASK_TILE_PX = 1024
JPEG_QUALITY = 85


@dataclass(frozen=True)
class Task:
    file: ImageFile
    analysis: Analysis
    scales: Sequence[Scale]
    annotations: Path | None
    corrections: Sequence[Region]
    staging: Path | None  # Where its files go, if anywhere.
    save_masks: bool


@dataclass(frozen=True)
class SavedPicture:
    file: str
    caption: str
    width_um: float
    legend: Legend
    wide: bool


@dataclass
class Outcome:
    image: str
    error: str = ""
    scale: Scale | None = None
    size: tuple[int, int] | None = None
    sums: dict[str, Any] = field(default_factory=dict)
    flags: list[Flag] = field(default_factory=list)
    tables: dict[str, list[Row]] = field(default_factory=dict)
    pictures: list[SavedPicture] = field(default_factory=list)
    is_excluded: bool = False
    files: list[str] = field(default_factory=list)  # Below the results folder.

    @property
    def status(self) -> str:
        return "excluded" if self.is_excluded else "failed" if self.error else "ok"

    @property
    def warnings(self) -> str:
        return self.error or " ".join(flag.message for flag in self.flags if flag.serious)


def measure_source(
    analysis: Analysis, source: Source, scales: Sequence[Scale], drawn: Sequence[Region], threads: int
) -> tuple[Scale, Measurement]:
    image, flags = calibrated(source, scales, needs_scale=analysis.mpp_range is not None)
    check_scale(image, analysis)
    measurement = analysis.measure(Job(image, drawn, threads))
    measurement.flags[:0] = flags
    return image.scale, measurement


def run_task(task: Task, threads: int) -> Outcome:
    """A fault in one image never stops the others."""
    outcome = Outcome(task.file.name)
    try:
        drawn = [*(read_annotations(task.annotations) if task.annotations else []), *task.corrections]
        with closing(open_source(task.file.path, task.file.scene)) as source:
            outcome.scale = next(iter(task.scales), source.scale)
            outcome.size = source.levels[0].width, source.levels[0].height
            _, measurement = measure_source(task.analysis, source, task.scales, drawn, threads)
            if task.staging:
                _save_files(task, task.staging, measurement, outcome, threads)
    except AcinusError as error:
        return Outcome(outcome.image, str(error), outcome.scale, outcome.size)
    except MemoryError:
        return Outcome(outcome.image, "The computer ran out of memory. Use fewer --workers.", outcome.scale)
    except OSError:
        raise  # The results cannot be written, which is no fault of this image.
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{error!r} in {Path(place.filename).name}, line {place.lineno}"
        return Outcome(outcome.image, f"Acinus failed on this image ({fault}). Please report this.", outcome.scale)
    outcome.sums, outcome.flags, outcome.tables = measurement.sums, measurement.flags, measurement.tables
    return outcome


def _save_files(task: Task, staging: Path, measurement: Measurement, outcome: Outcome, threads: int) -> None:
    def new_file(name: str) -> Path:
        outcome.files.append(name)
        (staging / name).parent.mkdir(parents=True, exist_ok=True)
        return staging / name

    image = task.file.name
    new_file(f"annotations/{image}.geojson").write_bytes(write_geojson(measurement.regions()))
    for picture in measurement.pictures():
        name = f"overlays/{image}.{picture.name}.jpg"
        _, jpeg = cv2.imencode(
            ".jpg", cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
        )
        new_file(name).write_bytes(jpeg.tobytes())
        outcome.pictures.append(SavedPicture(name, picture.caption, picture.width_um, picture.legend, picture.wide))
    if task.save_masks:
        for name, layer in measurement.layers.items():
            _write_layer(new_file(f"masks/{image}.{name}.tif"), layer, threads)


def _write_layer(path: Path, layer: Layer, threads: int) -> None:
    import tifffile

    tiles = layer.grid.box.tiles(MASK_TILE_PX)
    dtype = layer.read(tiles[0]._replace(right=1, bottom=1)).dtype
    inside = 255 if dtype.kind == "u" else 1  # Viewers show a mask of ones as black.
    tifffile.imwrite(
        path,
        map_in_order(lambda tile: layer.read(tile) * inside, tiles, threads),
        shape=layer.grid.shape,
        dtype=dtype,
        tile=(MASK_TILE_PX, MASK_TILE_PX),
        compression="zlib",
        resolution=(1e4 / layer.grid.mpp,) * 2,
        resolutionunit="CENTIMETER",
    )

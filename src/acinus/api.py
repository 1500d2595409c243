"""The Python interface. The command line is a thin caller of it."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from acinus.analyses import analysis_named
from acinus.analyses.base import Analysis, Measurement
from acinus.errors import AcinusError
from acinus.images.annotations.reading import read_annotations
from acinus.images.grid import Array
from acinus.images.opening import open_source
from acinus.images.source import ArraySource, Scale
from acinus.settings import read_settings_file
from acinus.study.calibration import given_scales
from acinus.study.folder import check_apart, writing_results
from acinus.study.measuring import measure_entries
from acinus.study.options import StudyOptions
from acinus.study.plan import PathLike, as_paths, plan_inputs, unused_annotations
from acinus.study.provenance import describe_run
from acinus.study.runner import core_count
from acinus.study.task import measure_source

if TYPE_CHECKING:
    from acinus.study.pooling import Study

MASK_TILE_PX = 2048


class Result(Mapping[str, Any]):
    """One image's measures, by the names of the columns of images.csv: `result.lm_um` or `result["lm_um"]`."""

    def __init__(self, analysis: Analysis, scale: Scale, measurement: Measurement) -> None:
        columns = [column for column in analysis.columns() if not column.needs]
        self._values = {c.name: (str if c.is_text else float)(c.value(measurement.sums)) for c in columns}
        self._layers = measurement.layers
        self.mpp = scale.mean if scale.is_known else None
        self.flags = {flag.code: flag.message for flag in measurement.flags}
        self.tables = measurement.tables

    def mask(self, layer: str) -> tuple[Array, float]:
        """A layer such as "air" or "parenchyma", and the size of its pixels in µm."""
        if layer not in self._layers:
            raise AcinusError(f"There is no layer {layer!r}. Choose from: {', '.join(self._layers)}.")
        grid, read = self._layers[layer].grid, self._layers[layer].read
        tiles = grid.box.tiles(MASK_TILE_PX)
        rows = [[read(tile) for tile in tiles if tile.top == top] for top in range(0, grid.height, MASK_TILE_PX)]
        pixels: Array = np.block(rows)
        return pixels > 0 if pixels.dtype == np.uint8 else pixels, grid.mpp

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(name)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        values = (f"{name}={value if isinstance(value, str) else round(value, 3)}" for name, value in self.items())
        return f"Result({', '.join(values)}, flags={list(self.flags)})"


def configure(name: str, settings: PathLike | None, values: Mapping[str, Any]) -> tuple[Analysis, StudyOptions]:
    """Sort options from an analysis's own settings. What is given directly beats the settings file."""
    kind = analysis_named(name)
    merged = (read_settings_file(Path(settings)) if settings else {}) | {
        k: v for k, v in values.items() if v is not None
    }
    options = {key: merged.pop(key) for key in list(merged) if key in StudyOptions.model_fields}
    return kind(kind.settings_type.checked(merged)), StudyOptions.checked(options)


def measure_image(name: str, image: PathLike | Array, settings: PathLike | None = None, **values: Any) -> Result:
    analysis, options = configure(name, settings, values)
    source = open_source(Path(image)) if isinstance(image, str | os.PathLike) else ArraySource(np.asarray(image))
    if source.scenes > 1:
        raise AcinusError(f"The file has {source.scenes} scenes. Use run_study, which gives a row for each.")
    drawn = read_annotations(Path(options.annotations), source) if options.annotations else []
    scales = given_scales(None, options.mpp)
    return Result(analysis, *measure_source(analysis, source, scales, drawn, core_count(options.workers)))


def mli(image: PathLike | Array, mpp: float | None = None, **settings: Any) -> Result:
    """Measure one image: a file, or an RGB or grey array.

    `mpp` is micrometres per pixel, and may be left out if the file states it. `annotations` is one file of drawn
    regions. Other settings are the options of `acinus mli`, with underscores. Bad input raises `AcinusError`.
    """
    return measure_image("mli", image, mpp=mpp, **settings)


def fibrosis(image: PathLike | Array, mpp: float | None = None, **settings: Any) -> Result:
    """Measure collagen and fibrosis in one image. Arguments are as for `mli`."""
    return measure_image("fibrosis", image, mpp=mpp, **settings)


def necrosis(image: PathLike | Array, mpp: float | None = None, **settings: Any) -> Result:
    """Measure lesions and necrosis in one image. Arguments are as for `mli`."""
    return measure_image("necrosis", image, mpp=mpp, **settings)


def classify(image: PathLike | Array, model: PathLike, mpp: float | None = None, **settings: Any) -> Result:
    """Label one image with a model from `acinus train classifier`. The pixel size is optional."""
    return measure_image("classify", image, model=model, mpp=mpp, **settings)


def run_study(
    analysis: str,
    inputs: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    settings: PathLike | None = None,
    scheduler: str | None = None,
    notice: str = "",
    progress: Callable[[int, int], None] = lambda done, total: None,
    **values: Any,
) -> "Study":
    """Measure every image in `inputs`, and write a results folder if `output` names one.

    Other arguments are the command's options, with underscores. `notice` is shown at the top of the report.
    An image that fails gets a row that says why. `AcinusError` is raised only if the run cannot start or go on.
    """
    method, options = configure(analysis, settings, values)
    entries = plan_inputs(inputs, options, options.factors or ())
    drawn = [entry.annotations for entry in entries if entry.annotations]
    sheet = Path(options.samples) if options.samples else None
    if output is not None:
        check_apart(Path(output), (entry.file.path for entry in entries), drawn, sheet)
    with nullcontext() if output is None else writing_results(Path(output)) as folder:
        with ThreadPoolExecutor(1) as loader:
            if not scheduler:  # This process only waits for its workers, so it loads what it needs next.
                loader.submit(import_module, "acinus.report.study_report" if folder else "acinus.study.pooling")
            measured = measure_entries(method, options, entries, folder, scheduler, progress)
        from acinus.study.pooling import tabulate_with_corrections

        samples = {entry.file.name: entry.sample for entry in entries}
        study = tabulate_with_corrections(method, options, samples, measured)
        study = replace(study, unused_annotations=unused_annotations(entries, options))
        if not folder:
            return study
        from acinus.report.study_report import study_files

        run = describe_run(method, options, as_paths(inputs), notice, entries, measured.corrected)
        folder.write(study_files(study, folder.root, len(drawn), notice) | {"run.json": run})
        folder.remove_stale(inputs=[sheet] if sheet else [])
        return replace(study, set_aside=folder.set_aside, follows_crash=folder.follows_crash)

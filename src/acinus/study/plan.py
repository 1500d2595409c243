"""Everything about the inputs that can be checked before any work starts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from acinus.errors import AcinusError
from acinus.images.annotations.matching import annotation_files, match_files
from acinus.images.annotations.reading import READERS, drawn_classes, read_annotations_on
from acinus.images.files import ImageFile, find_images
from acinus.images.regions import Region
from acinus.images.source import Scale
from acinus.study.calibration import given_scales
from acinus.study.options import InputOptions
from acinus.study.samples import Sample, read_samples
from acinus.study.sheets import column_name

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Entry:
    file: ImageFile
    sample: Sample
    scales: list[Scale]
    annotations: Path | None

    def drawn(self) -> list[Region]:
        return read_annotations_on(self.annotations, self.file) if self.annotations else []


def as_paths(given: PathLike | Sequence[PathLike]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given]


def plan_inputs(
    inputs: PathLike | Sequence[PathLike], options: InputOptions, factors: Sequence[str] = ()
) -> list[Entry]:
    """An entry for each image, in the order of the sheet."""
    files = {file.name: file for file in find_images(as_paths(inputs))}
    if factors and (not options.samples or len({column_name(factor) for factor in factors}) < 2):
        raise AcinusError("--factors names two different columns of the sheet that --samples gives.")
    samples = (
        read_samples(Path(options.samples), list(files), factors) if options.samples else dict.fromkeys(files, Sample())
    )
    drawn = match_files(Path(options.annotations), list(files), list(READERS)) if options.annotations else {}
    for path in drawn.values():
        drawn_classes(path)
    return [
        Entry(files[name], sample, given_scales(sample.mpp, options.mpp), drawn.get(name))
        for name, sample in samples.items()
    ]


def unused_annotations(entries: Sequence[Entry], options: InputOptions) -> list[str]:
    """The folder may serve other images too, but a misspelt name must not pass in silence."""
    used = {entry.annotations for entry in entries}
    files = annotation_files(Path(options.annotations), list(READERS)) if options.annotations else []
    return [path.name for path in files if path not in used]

"""What an analysis declares and returns. Options, tables, statistics and the report follow from this."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from acinus.analyses.overlays import Overlay
from acinus.analyses.pictures import Picture
from acinus.images.grid import Array, Box, Grid
from acinus.images.image import Image
from acinus.images.regions import Region
from acinus.models.file import Model, load_model
from acinus.settings import Settings

Sums = Mapping[str, Any]  # Numbers and histograms that add up over tiles, images and animals.
Kept = TypeVar("Kept")
Row = dict[str, Any]


@dataclass(frozen=True)
class Column:
    name: str
    label: str
    unit: str
    meaning: str
    value: Callable[[Sums], float | str]  # Ratios are taken here, after pooling.
    compared: bool = False  # Between groups.
    is_text: bool = False
    is_ordinal: bool = False  # Compared by ranks.
    needs: str | None = None  # A column of the sample sheet.

    @property
    def heading(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


def ratio(top: float, bottom: float) -> float:
    """Empty, never zero, when there is nothing to divide by."""
    return top / bottom if bottom else math.nan


def total(name: str, label: str, unit: str, meaning: str) -> Column:
    """A column that is a plain sum."""
    return Column(name, label, unit, meaning, lambda sums: sums[name])


@dataclass(frozen=True)
class Distribution:
    name: str  # Of the histogram among the sums, and of its table.
    heading: str
    bin_width: float


@dataclass(frozen=True)
class Flag:
    code: str
    message: str
    serious: bool = True  # False if it doesn't bear on the main measure.


@dataclass(frozen=True)
class Layer:
    """A mask or map that is read by region, like an image."""

    grid: Grid
    read: Callable[[Box], Array]


@dataclass(frozen=True)
class Job:
    image: Image
    drawn: Sequence[Region] = ()
    threads: int = 1
    tile_px: int = 2048  # A multiple of 64. Results don't depend on it.
    memo: dict[Any, Any] | None = None  # Kept by a caller who measures the same image again with other regions.

    def remembered(self, key: Hashable, work: Callable[[], Kept]) -> Kept:
        if self.memo is None:
            return work()
        if key not in self.memo:
            self.memo[key] = work()
        kept: Kept = self.memo[key]
        return kept


@dataclass
class Measurement:
    """What is only looked at is made on demand."""

    sums: dict[str, Any]
    flags: list[Flag] = field(default_factory=list)
    tables: dict[str, list[Row]] = field(default_factory=dict)
    layers: dict[str, Layer] = field(default_factory=dict)
    regions: Callable[[], list[Region]] = list
    pictures: Callable[[], list[Picture]] = list
    make_overlays: Callable[[], list[Overlay]] = list

    @cached_property
    def outlines(self) -> list[Region]:
        return self.regions()

    @cached_property
    def overlays(self) -> list[Overlay]:
        return self.make_overlays()


class Analysis(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    settings_type: ClassVar[type[Settings]]
    mpp_range: ClassVar[tuple[float, float] | None]  # None if the analysis can do without a scale.
    too_coarse_for: ClassVar[str]

    main_name: str | None = None  # Of the main measure, if it is not the first that is compared.
    distribution: Distribution | None = None
    tests_homogeneity = False
    drawable: tuple[str, ...] = ()  # The classes of region that a person can correct it with.
    triage = False  # Whether the report opens on a gallery, sorted by the main measure.

    def __init__(self, settings: Any) -> None:
        """Raises if the settings cannot work, before any image is read."""
        self.settings = settings
        self.models: dict[str, Model] = {}

    def use_model(self, path: Path | str | None, kind: str) -> Model | None:
        """Load a model, if one is named. Runs record it, and measure again when it changes."""
        if path:
            self.models[kind] = load_model(Path(path), kind)
        return self.models.get(kind)

    def model_settings(self) -> dict[str, str]:
        """The settings that name a model's file, with its absolute path."""
        paths = {model.path for model in self.models.values()}
        named = {name: Path(value).absolute() for name, value in self.settings if isinstance(value, str)}
        return {name: str(path) for name, path in named.items() if path in paths}

    def portable_settings(self) -> Settings:
        """The same from any folder."""
        settings: Settings = self.settings.model_copy(update=self.model_settings())
        return settings

    @abstractmethod
    def columns(self) -> list[Column]:
        """In the order of the tables."""

    @property
    def main_column(self) -> Column:
        return next(column for column in self.columns() if column.compared and self.main_name in (None, column.name))

    @abstractmethod
    def measure(self, job: Job) -> Measurement: ...

    @abstractmethod
    def methods(self) -> str:
        """Sentences for a paper, with the settings in force."""

"""What the three ways of laying test lines have in common."""

from abc import ABC, abstractmethod

from acinus.analyses.base import Column, Distribution, Job, Measurement
from acinus.analyses.lung import Lung
from acinus.analyses.mli.settings import MliSettings
from acinus.tissue.airspace import AirFinder


class Protocol(ABC):
    distribution: Distribution | None = None
    tests_homogeneity = False

    def __init__(self, settings: MliSettings) -> None:
        self.settings = settings

    @abstractmethod
    def columns(self) -> list[Column]: ...

    @abstractmethod
    def measure(self, lung: Lung, finder: AirFinder, job: Job) -> Measurement:
        """Lengths in the sums are already corrected for shrinkage."""

    @abstractmethod
    def methods(self) -> str: ...

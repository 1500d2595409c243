"""Lung morphometry from slides and microscope photos.

`acinus.mli(image, mpp=0.5)` measures one image, and `acinus.run_study("mli", folder)` a whole study.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from acinus.errors import AcinusError
from acinus.version import __version__

if TYPE_CHECKING:
    from acinus.agreement import agree
    from acinus.api import Result, classify, fibrosis, mli, necrosis, run_study
    from acinus.training import train

__all__ = [
    "AcinusError",
    "Result",
    "__version__",
    "agree",
    "classify",
    "fibrosis",
    "mli",
    "necrosis",
    "run_study",
    "train",
]
_HOMES = {
    "Result": "api",
    "classify": "api",
    "fibrosis": "api",
    "mli": "api",
    "necrosis": "api",
    "run_study": "api",
    "agree": "agreement",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    """The interface is imported on first use, so that `acinus --help` loads no library."""
    if name not in _HOMES:
        raise AttributeError(f"module 'acinus' has no attribute {name!r}")
    return getattr(import_module(f"acinus.{_HOMES[name]}"), name)

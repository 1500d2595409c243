"""One image in, one result out. Analyses are imported by name, so that listing them loads no library."""

from importlib import import_module
from typing import TYPE_CHECKING

from acinus.errors import AcinusError

if TYPE_CHECKING:
    from acinus.analyses.base import Analysis

SUMMARIES = {
    "mli": "mean linear intercept and airspace size, for emphysema and BPD",
    "fibrosis": "collagen, fibrotic area and grade, on Sirius red or trichrome",
    "necrosis": "granulomas and other solid lesions, and their necrosis, on H&E",
    "classify": "normal or lesioned, by a model trained on your examples",
}


def analysis_named(name: str) -> "type[Analysis]":
    if name not in SUMMARIES:
        raise AcinusError(f"There is no analysis {name!r}. Choose from: {', '.join(SUMMARIES)}.")
    analysis: type[Analysis] = import_module(f"{__name__}.{name}").ANALYSIS
    return analysis

"""The parts of a self-contained HTML page."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jinja2
import pandas as pd

from acinus.report.wording import is_missing, number, p_value
from acinus.version import __version__

MOST_ROWS = 1000


@dataclass(frozen=True)
class TableView:
    headings: list[str]
    is_text: list[bool]
    rows: list[list[str]]
    hidden: int


def table_view(table: pd.DataFrame, headings: Mapping[str, str]) -> TableView:
    """The columns that `headings` names, without the empty ones."""
    shown = table.head(MOST_ROWS)
    names = [
        name for name in headings if name in shown and any(not is_missing(cell) and cell != "" for cell in shown[name])
    ]
    cells = [map(p_value if name in ("p", "p_adjusted") else number, shown[name]) for name in names]
    is_text = [any(isinstance(cell, str) for cell in shown[name]) for name in names]
    return TableView(
        [headings[name] for name in names],
        is_text,
        [list(row) for row in zip(*cells, strict=True)],
        len(table) - len(shown),
    )


def embedded(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def render_page(template: str, **content: Any) -> bytes:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("acinus.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return pages.get_template(template).render(version=__version__, **content).encode()

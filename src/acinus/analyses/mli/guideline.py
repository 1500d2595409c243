"""The whole-slide paper's protocol: one short line in each field of a grid, as a rater would count it."""

from dataclasses import dataclass

import numpy as np

from acinus.analyses.base import Column, Flag, Job, Measurement, Row, Sums, ratio, total
from acinus.analyses.lung import Lung
from acinus.analyses.mli.protocol import Protocol
from acinus.analyses.overlays import line_overlay
from acinus.analyses.pictures import LINE_COLOUR, MARK_COLOUR, Picture, close_up, draw_test_line, gallery
from acinus.errors import AcinusError
from acinus.images.grid import Array, Box, Grid, enlarge
from acinus.measure.intercepts import ratio_error
from acinus.measure.lines import septa_crossed
from acinus.parallel import map_in_order
from acinus.tissue.airspace import AirFinder
from acinus.tissue.classes import MAP_FACTOR, Compartment

LINE_UM = 155.34
# Fields of 1,388 × 1,072 pixels of 0.498 µm, which overlap by half across and by three quarters down.
STEP_UM = (1388 * 0.498 / 2, 1072 * 0.498 / 4)
ENOUGH_FIELDS = 250
REASONS = {
    Compartment.GLASS: "pleura",
    Compartment.AIRWAY: "airway",
    Compartment.VESSEL: "vessel",
    Compartment.OTHER: "other tissue",
    Compartment.CONSOLIDATION: "consolidation",
    Compartment.IGNORE: "ignored",
}
LEGEND = [("Accepted", LINE_COLOUR), ("Rejected", (213, 94, 0)), ("Septum crossed", MARK_COLOUR)]
GALLERY_FIELDS, GALLERY_COLUMNS, GALLERY_ZOOM = 12, 4, 2


@dataclass(frozen=True)
class Field:
    number: int  # Its place in the grid, row by row, which doesn't depend on what was found there.
    line: Box
    reason: str  # Why it was rejected. Empty if it was accepted.
    septa: Array


def guidelines(grid: Grid, offset: tuple[float, float]) -> list[Box]:
    """One pixel high. The first and last pixel's centres are the line's ends."""
    length = grid.pixels(LINE_UM) + 1
    across, down = (step / grid.mpp for step in STEP_UM)
    lefts = (np.arange((0.5 + offset[0]) % 1 * across, grid.width, across) - length / 2).round().astype(int).tolist()
    rows = np.arange((0.5 + offset[1]) % 1 * down, grid.height, down).astype(int).tolist()
    return [Box(left, y, left + length, y + 1) for y in rows for left in lefts if 0 <= left <= grid.width - length]


def _error(sums: Sums) -> float:
    fields, septa = sums["accepted_fields"], sums["septa"]
    return ratio_error(fields, fields, septa, fields, septa, sums["septa_squared"]) * ratio(sums["line_um"], fields)


class Guideline(Protocol):
    def columns(self) -> list[Column]:
        meaning = f"Accepted fields × {LINE_UM} µm / septa crossed"
        return [
            Column(
                "mli_um",
                "MLI, guideline",
                "µm",
                meaning,
                lambda s: ratio(s["line_um"], s["septa"]),
                compared=True,
            ),
            Column(
                "mli_se_um",
                "Sampling error of MLI",
                "µm",
                "Standard error, from how counts vary between fields",
                _error,
            ),
            total("accepted_fields", "Accepted fields", "", "Fields whose line lies wholly in parenchyma"),
            total(
                "rejected_fields",
                "Rejected fields",
                "",
                "Fields whose line touches lung, but not only parenchyma",
            ),
            total("septa", "Septa", "", "Septa that the lines cross completely"),
        ]

    def measure(self, lung: Lung, finder: AirFinder, job: Job) -> Measurement:
        def judge(numbered: tuple[int, Box]) -> Field | None:
            number, line = numbered
            touched = np.bincount(enlarge(lung.compartments.labels, MAP_FACTOR, line)[0], minlength=len(Compartment))
            if touched[Compartment.GLASS] == line.width:
                return None
            reason = next((text for compartment, text in REASONS.items() if touched[compartment]), "")
            return Field(
                number,
                line,
                reason,
                np.empty(0) if reason else job.remembered(line, lambda: septa_crossed(finder.air(line)[0])),
            )

        lines = guidelines(lung.survey.grid, (self.settings.grid_offset_x, self.settings.grid_offset_y))
        fields = [field for field in map_in_order(judge, enumerate(lines, 1), job.threads) if field]
        counts = np.array([len(field.septa) for field in fields if not field.reason], int)
        if not counts.size:
            raise AcinusError("No guideline lies wholly in parenchyma. Use a larger image, or --protocol chords.")
        sums = {
            "accepted_fields": len(counts),
            "rejected_fields": len(fields) - len(counts),
            "line_um": len(counts) * LINE_UM / self.settings.shrinkage,
            "septa": counts.sum(),
            "septa_squared": (counts**2).sum(),
        }
        flags = []
        if len(counts) < ENOUGH_FIELDS:
            flags.append(
                Flag(
                    "few_fields",
                    f"{len(counts)} fields were accepted. The protocol asks for {ENOUGH_FIELDS} an animal.",
                )
            )
        if not counts.any():
            flags.append(Flag("no_septa", "MLI is empty: no line crossed a septum."))
        rows = [_row(lung.survey.grid, field) for field in fields]
        overlay = line_overlay(
            lung.survey.grid, [(field.line, field.septa, bool(field.reason)) for field in fields], LEGEND
        )
        return Measurement(
            sums, flags, {"fields": rows}, pictures=lambda: _galleries(lung, fields), make_overlays=lambda: [overlay]
        )

    def methods(self) -> str:
        return (
            f"A horizontal guideline of {LINE_UM} µm was placed every {STEP_UM[0]:.1f} µm across and {STEP_UM[1]:.1f} "
            "µm down the section. A field was rejected if its line touched the pleural space, an airway, a vessel or "
            f"other excluded tissue. MLI is the number of accepted fields × {LINE_UM} µm, divided by the number of "
            "septa that their lines crossed completely. It includes the septa."
        )


def _row(grid: Grid, field: Field) -> Row:
    line = field.line
    x, y = grid.to_file(np.array([(line.left + line.right) / 2, line.top + 0.5])).round(2).tolist()
    verdict, count = ("rejected", None) if field.reason else ("accepted", len(field.septa))
    return {
        "field": field.number,
        "x_px": x,
        "y_px": y,
        "verdict": verdict,
        "reason": field.reason,
        "count": count,
    }


def _galleries(lung: Lung, fields: list[Field]) -> list[Picture]:
    pictures = []
    for verdict, chosen in (
        ("accepted", [f for f in fields if not f.reason]),
        ("rejected", [f for f in fields if f.reason]),
    ):
        if chosen:
            shown = [chosen[i] for i in np.unique(np.linspace(0, len(chosen) - 1, GALLERY_FIELDS).astype(int))]
            captions = [f"Field {field.number}: {field.reason or f'{len(field.septa)} crossed'}" for field in shown]
            sheet = gallery([_close_up(lung, field) for field in shown], captions, GALLERY_COLUMNS)
            width_um = sheet.shape[1] * lung.survey.grid.mpp / GALLERY_ZOOM
            legend = [("Guideline", LINE_COLOUR), ("Septum crossed", MARK_COLOUR)][: 2 if verdict == "accepted" else 1]
            pictures.append(
                Picture(
                    verdict,
                    f"{len(shown)} of {len(chosen)} {verdict} fields",
                    sheet,
                    width_um,
                    legend,
                    wide=True,
                )
            )
    return pictures


def _close_up(lung: Lung, field: Field) -> Array:
    line, beside, above = field.line, 14, 45
    rgb = close_up(
        lung.survey,
        Box(line.left - beside, line.top - above, line.right + beside, line.bottom + above),
        GALLERY_ZOOM,
    )
    left, right, y = np.array([beside, beside + line.width, above + 0.5]) * GALLERY_ZOOM
    draw_test_line(rgb, left, right, y, list(left + field.septa * GALLERY_ZOOM), 8)
    return rgb

"""The camera-field paper's protocol: a few horizontal lines across the image, and every transition on them."""

import numpy as np

from acinus.analyses.base import Column, Job, Measurement, Sums, ratio, total
from acinus.analyses.lung import Lung
from acinus.analyses.mli.protocol import Protocol
from acinus.analyses.overlays import line_overlay
from acinus.analyses.pictures import LINE_COLOUR, MARK_COLOUR, Picture, draw_test_line
from acinus.errors import AcinusError
from acinus.images.grid import Array, Box
from acinus.measure.intercepts import ratio_error
from acinus.measure.lines import transitions
from acinus.parallel import map_in_order
from acinus.tissue.airspace import AirFinder
from acinus.tissue.classes import Compartment

LEGEND = [("Line", LINE_COLOUR), ("Transition", MARK_COLOUR)]


def _error(sums: Sums) -> float:
    names = (
        "lines",
        "line_length_um",
        "transitions",
        "length_squared",
        "length_by_transitions",
        "transitions_squared",
    )
    return ratio_error(*(sums[name] for name in names))


class TenLines(Protocol):
    tests_homogeneity = True

    def columns(self) -> list[Column]:
        meaning = "Line length / air-tissue transitions, of which a septum has two"
        return [
            Column(
                "mli_um",
                "MLI, L / n",
                "µm",
                meaning,
                lambda s: ratio(s["line_length_um"], s["transitions"]),
                compared=True,
            ),
            Column(
                "mli_se_um",
                "Sampling error of MLI",
                "µm",
                "Standard error, from how counts vary between lines",
                _error,
            ),
            total("lines", "Lines", "", "Lines that pass through parenchyma"),
            total("line_length_um", "Line length", "µm", "Length of the lines within parenchyma"),
            total("transitions", "Transitions", "", "Changes from air to tissue or back"),
        ]

    def measure(self, lung: Lung, finder: AirFinder, job: Job) -> Measurement:
        grid, settings = lung.survey.grid, self.settings

        def count(y: int) -> tuple[int, Array]:
            line = Box(0, y, grid.width, y + 1)
            region, air = (
                lung.compartments.mask(Compartment.PARENCHYMA, line)[0],
                np.zeros(grid.width, np.uint8),
            )
            for part in line.tiles(job.tile_px):
                if region[part.left : part.right].any():
                    air[part.left : part.right] = finder.air(part)[0]
            return int(np.count_nonzero(region[1:] & region[:-1])), transitions(
                air, region, settings.min_gap_um / grid.mpp
            )

        rows = ((np.arange(settings.lines) + 0.5) * grid.height / settings.lines).astype(int).tolist()
        pixels, places = zip(*map_in_order(count, rows, job.threads), strict=True)
        lengths, counts = (
            np.array(pixels) * grid.mpp / settings.shrinkage,
            np.array([len(found) for found in places]),
        )
        if not counts.any():
            raise AcinusError("No line crosses a septum. Use more --lines, or --protocol chords.")
        sums = {
            "lines": np.count_nonzero(lengths),
            "line_length_um": lengths.sum(),
            "transitions": counts.sum(),
            "length_squared": lengths @ lengths,
            "length_by_transitions": lengths @ counts,
            "transitions_squared": counts @ counts,
        }
        table = [
            {
                "line": index + 1,
                "y_px": round((y + 0.5) * grid.step[1], 2),
                "length_um": float(lengths[index]),
                "count": int(counts[index]),
            }
            for index, y in enumerate(rows)
        ]
        overlay = line_overlay(
            grid, [(Box(0, y, grid.width, y + 1), own, 0) for y, own in zip(rows, places, strict=True)], LEGEND
        )
        return Measurement(
            sums,
            tables={"lines": table},
            pictures=lambda: [_picture(lung, rows, places)],
            make_overlays=lambda: [overlay],
        )

    def methods(self) -> str:
        gap = self.settings.min_gap_um
        return (
            f"{self.settings.lines} equidistant horizontal lines were laid across each image. MLI is their length "
            "within parenchyma divided by the number of transitions between air and tissue, L / n, so a septum "
            "counts twice." + (f" A transition within {gap:g} µm of the previous one was not counted." if gap else "")
        )


def _picture(lung: Lung, rows: list[int], places: tuple[Array, ...]) -> Picture:
    view = lung.view
    rgb = view.rgb.copy()
    for y, found in zip(rows, places, strict=True):
        draw_test_line(
            rgb,
            0,
            rgb.shape[1],
            (y - view.box.top) / view.factor,
            list((found - view.box.left) / view.factor - 0.5),
            4,
        )
    return Picture("lines", "Test lines", rgb, view.width_um, LEGEND)

"""Lesions and their necrosis as regions: cleaned up, listed and shown."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from acinus.analyses.base import Row
from acinus.analyses.lung import Lung
from acinus.analyses.overlays import Legend, Overlay, class_overlay
from acinus.analyses.pictures import Picture, brightened, edge_of, gallery, tinted
from acinus.images.grid import Array, Box
from acinus.images.regions import Region
from acinus.tissue.classes import MAP_FACTOR, Compartment
from acinus.tissue.components import Components, disc
from acinus.tissue.tracing import trace

GALLERY_REGIONS, GALLERY_COLUMNS, GALLERY_PX = 12, 4, 300
OUTLINES = {"Lesion": (0, 114, 178), "Necrosis": (0, 0, 0), "Debris": (240, 228, 66)}


def cleaned(mask: Array, gap_px: int, smallest_px: float) -> Array:
    """Neighbours merged, and small regions dropped."""
    merged = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, disc(gap_px))
    parts = Components(merged, connectivity=8)
    parts.paint(merged, parts.area < smallest_px, 0)
    return np.asarray(merged > 0)


@dataclass(frozen=True)
class Findings:
    lung: Lung
    masks: dict[str, Array]  # By class. A lesion includes its necrosis and debris.

    @property
    def _legend(self) -> Legend:
        return [(name, colour) for name, colour in OUTLINES.items() if self.masks[name].any()]

    def table(self) -> list[Row]:
        """A row for each lesion, then each necrotic region, largest first."""
        grid, rows = self.lung.compartments.grid, list[Row]()
        lesions, necroses = (
            Components(self.masks[name].view(np.uint8), connectivity=8) for name in ("Lesion", "Necrosis")
        )
        lesion_numbers = np.argsort(np.argsort(-lesions.area, stable=True)) + 1
        for kind, parts in (("lesion", lesions), ("necrosis", necroses)):
            necrotic = parts.count_in(self.masks["Necrosis"])
            for label in np.argsort(-parts.area, stable=True)[:-1].tolist():
                box = parts.box(label)
                x, y = grid.to_file(np.reshape(box, (2, 2)).mean(axis=0)).round().tolist()
                lesion = lesions.label_at(*parts.pixel_of(label))
                rows.append(
                    {
                        "region": len(rows) + 1, "kind": kind, "lesion": int(lesion_numbers[lesion]),
                        "x_px": x, "y_px": y,
                        "width_um": max(box.width, box.height) * grid.mpp,
                        "area_um2": parts.area[label] * grid.mpp**2,
                        "necrotic_fraction": necrotic[label] / parts.area[label],
                    }
                )  # fmt: skip
        return rows

    def regions(self) -> list[Region]:
        compartments = self.lung.compartments
        around = replace(
            compartments, labels=np.where(self.masks["Lesion"], np.uint8(Compartment.GLASS), compartments.labels)
        )
        return [
            *around.regions(self.lung.threads),
            *(
                region
                for name, mask in self.masks.items()
                for region in trace(mask, compartments.grid, name, self.lung.threads)
            ),
        ]

    def overlay(self) -> Overlay:
        classes = np.maximum.reduce([mask * np.uint8(value) for value, mask in enumerate(self.masks.values(), 1)])
        return class_overlay("Lesions", classes, self.lung.compartments.grid, list(OUTLINES.items()), first=1)

    def overview(self) -> Picture:
        view, rgb = self.lung.view, self.lung.view.rgb
        for name, mask in self.masks.items():
            shown = view.resampled(mask.view(np.uint8), MAP_FACTOR)
            rgb = tinted(rgb, np.full_like(rgb, OUTLINES[name]), shown, 0.15)
            rgb[edge_of(shown, 3)] = OUTLINES[name]
        return Picture("lesions", "Lesions", rgb, view.width_um, self._legend)

    def gallery(self, rows: list[Row]) -> list[Picture]:
        """Necrosis before other lesions. Each close-up has its own scale, which its caption gives."""
        shown = sorted(rows, key=lambda row: row["kind"] != "necrosis")[:GALLERY_REGIONS]
        if not shown:
            return []
        cells, captions = zip(*map(self._close_up, shown), strict=True)
        sheet = gallery(cells, captions, GALLERY_COLUMNS)
        return [Picture("gallery", f"{len(shown)} of {len(rows)} regions", sheet, np.nan, self._legend, wide=True)]

    def _close_up(self, row: Row) -> tuple[Array, str]:
        survey = self.lung.survey
        factor = max(1, int(np.ceil(1.3 * row["width_um"] / survey.grid.mpp / GALLERY_PX)))
        grid = survey.grid.coarser(factor)
        x, y = grid.from_file(np.array([row["x_px"], row["y_px"]])).astype(int).tolist()
        box = Box(x, y, x, y).grown(GALLERY_PX // 2)
        held, rgb = box.clipped(grid.box), np.full((GALLERY_PX, GALLERY_PX, 3), 255, np.uint8)
        part = brightened(survey.image.read(grid, held), survey)
        rows, columns = (
            ((np.arange(*span) + 0.5) * factor / MAP_FACTOR).astype(int)
            for span in ((held.top, held.bottom), (held.left, held.right))
        )
        for name, mask in self.masks.items():
            part[edge_of(mask.take(rows, 0, mode="clip").take(columns, 1, mode="clip"))] = OUTLINES[name]
        rgb[held.inside(box)] = part
        return rgb, f"{row['region']}: {row['kind']}, {row['width_um'] / 1000:.2f} mm wide"

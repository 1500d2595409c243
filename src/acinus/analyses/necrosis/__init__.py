"""Solid lesions, such as granulomas, and the cell-poor necrosis within them."""

import numpy as np

from acinus.analyses.base import Column, Flag, Job, Layer, Measurement, ratio, total
from acinus.analyses.lung import Lung, LungAnalysis, LungSettings, area_columns
from acinus.analyses.necrosis.findings import Findings, cleaned
from acinus.analyses.necrosis.trained import stained_lung, trained_lesions, trained_necrosis
from acinus.analyses.necrosis.untrained import cell_poor_necrosis, solid_tissue
from acinus.analyses.pictures import compartments_picture
from acinus.errors import AcinusError
from acinus.images.grid import Array, enlarge
from acinus.images.regions import paint
from acinus.settings import setting
from acinus.tissue.classes import MAP_FACTOR
from acinus.tissue.collagen import has_yellow_counterstain, stained_pixels
from acinus.tissue.outline import lung_outline

COARSEST_FOR_NUCLEI = 4.1
# What a drawn region says of a place, beside 1 for "no lesion".
DRAWN = {"Lesion": 2, "Consolidation": 2, "Fibrosis": 2, "Necrosis": 3, "Debris": 4}


class NecrosisSettings(LungSettings):
    model: str | None = setting(None, "a model from acinus train necrosis", "MODEL")
    smallest_lesion_um2: float = setting(10_000.0, "smaller lesions are dropped", "UM2", ge=0)
    smallest_necrosis_um2: float = setting(5_000.0, "smaller necrotic regions are dropped", "UM2", ge=0)
    merge_um: float = setting(30.0, "regions closer than this are one", "UM", ge=0, le=500)


COLUMNS = [
    Column(
        "lesion_fraction",
        "Lesion burden",
        "",
        "Lesions / lung",
        lambda s: ratio(s["lesion_area_mm2"], s["lung_area_mm2"]),
        compared=True,
    ),
    Column(
        "necrotic_fraction",
        "Necrotic share of lesions",
        "",
        "Necrosis / lesions; empty without lesions",
        lambda s: ratio(s["necrosis_area_mm2"], s["lesion_area_mm2"]),
        compared=True,
    ),
    Column(
        "necrosis_burden",
        "Necrotic share of lung",
        "",
        "Necrosis / lung",
        lambda s: ratio(s["necrosis_area_mm2"], s["lung_area_mm2"]),
        compared=True,
    ),
    total("lesion_area_mm2", "Lesions", "mm²", "Solid lesions, with their necrosis and debris"),
    total("necrosis_area_mm2", "Necrosis", "mm²", "Cell-poor necrosis"),
    total("debris_area_mm2", "Debris", "mm²", "Cellular debris"),
    total("lesions", "Number of lesions", "", "After merging neighbours"),
    total("necrosis_regions", "Necrotic regions", "", "After merging neighbours"),
]


class Necrosis(LungAnalysis):
    name = "necrosis"
    title = "Lesions and necrosis"
    settings_type = NecrosisSettings
    mpp_range = (0.04, 7.1)
    too_coarse_for = "to tell solid tissue from airspaces"
    drawable = ("Lesion", "Necrosis", "Debris", "Parenchyma", "Airway", "Vessel", "Other", "Ignore", "Glass")
    marks_solid = False
    settings: NecrosisSettings

    def __init__(self, settings: NecrosisSettings) -> None:
        super().__init__(settings)
        self.model = self.use_model(settings.model, "necrosis")

    def columns(self) -> list[Column]:
        # Untrained, debris is kept out of necrosis but not told from living cells.
        columns = [column for column in COLUMNS if self.model or column.name != "debris_area_mm2"]
        return [*columns, *area_columns(marks_solid=False)]

    def find(self, lung: Lung, job: Job) -> Findings:
        grid, model, settings = lung.compartments.grid, self.model, self.settings
        drawn, gap = np.zeros(grid.shape, np.uint8), grid.pixels(settings.merge_um)
        for region in job.drawn:
            paint(drawn, grid, region.shape, DRAWN.get(region.name, 1))
        lesions = trained_lesions(lung, stained_lung(lung), model, job.threads) if model else solid_tissue(lung)
        lesions = cleaned(lesions, gap, settings.smallest_lesion_um2 / grid.mpp**2) & lung.compartments.is_lung
        lesions = np.where(drawn > 0, drawn > 1, lesions)
        if job.image.scale.mean > COARSEST_FOR_NUCLEI:
            necrosis = debris = np.zeros_like(lesions)
        elif model:
            necrosis, debris = trained_necrosis(lung, lesions, model, job.threads)
        else:
            necrosis, debris = cell_poor_necrosis(lung, lesions, job.threads), np.zeros_like(lesions)
        necrosis = cleaned(necrosis, gap, settings.smallest_necrosis_um2 / grid.mpp**2) & lesions
        necrosis, debris = (
            np.where(drawn > 0, drawn == DRAWN[name], mask)
            for name, mask in (("Necrosis", necrosis), ("Debris", debris & ~necrosis))
        )
        return Findings(lung, {"Lesion": lesions, "Necrosis": necrosis, "Debris": debris})

    def measure(self, job: Job) -> Measurement:
        lung = self.find_lung(job)
        stained = stained_pixels(lung.survey.read_evenly_lit(box) for box in lung.survey.samples)
        if len(stained) and (has_yellow_counterstain(stained) or np.ptp(stained, axis=1).mean() < 0.02):
            raise AcinusError("This is not a colour image of H&E, which is needed to tell nuclei from eosin.")
        findings, flags = self.find(lung, job), lung.quality_flags(leaves_solid_out=False)
        rows, pixel_mm2 = findings.table(), lung.compartments.grid.pixel_mm2
        sums = lung.area_sums() | {
            f"{name.lower()}_area_mm2": np.count_nonzero(mask) * pixel_mm2 for name, mask in findings.masks.items()
        }
        sums |= {
            name: sum(row["kind"] == kind for row in rows)
            for name, kind in (("lesions", "lesion"), ("necrosis_regions", "necrosis"))
        }
        if self.settings.compartments == "none":  # Glass is no tissue, though it counts as parenchyma.
            sums["lung_area_mm2"] = (
                np.count_nonzero(
                    lung_outline(lung.compartments.stain, lung.compartments.grid.mpp) & lung.compartments.is_lung
                    | findings.masks["Lesion"]
                )
                * pixel_mm2
            )
        layers = {name.lower(): _layer(lung, mask) for name, mask in findings.masks.items()}
        if job.image.scale.mean > COARSEST_FOR_NUCLEI:
            flags.append(
                Flag("no_nuclei", "Necrosis was not measured: that needs pixels of 4 µm or finer, to show nuclei.")
            )
            sums |= dict.fromkeys(("necrosis_area_mm2", "debris_area_mm2", "necrosis_regions"), np.nan)
            rows = [row | {"necrotic_fraction": np.nan} for row in rows]
        return Measurement(
            sums,
            flags,
            {"regions": rows} if rows else {},
            layers | lung.layers(),
            findings.regions,
            lambda: [compartments_picture(lung.view, lung.compartments), findings.overview(), *findings.gallery(rows)],
            lambda: [findings.overlay(), lung.overlay()],
        )

    def methods(self) -> str:
        settings = self.settings
        how = (
            f"Granulomas and their necrosis were found by {self.model.card['description']}."
            if self.model
            else "Lesions were defined as solid tissue over 70 µm wide, whatever its cause. Within them, cell-poor "
            "necrosis was "
            "defined as evenly textured, eosinophilic tissue that had lost most of its nuclei."
        )
        return (
            f"{self.compartment_methods()} {how} Regions within {settings.merge_um:g} µm were merged. Lesions under "
            f"{settings.smallest_lesion_um2:,.0f} µm² and necrotic regions under "
            f"{settings.smallest_necrosis_um2:,.0f} µm² were dropped."
        )


def _layer(lung: Lung, mask: Array) -> Layer:
    return Layer(lung.survey.grid, lambda box: enlarge(mask.view(np.uint8), MAP_FACTOR, box))


ANALYSIS = Necrosis

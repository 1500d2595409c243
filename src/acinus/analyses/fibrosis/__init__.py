"""Collagen, fibrotic masses and a grade, on Sirius red or trichrome."""

from typing import Any, Literal

import numpy as np

from acinus.analyses.base import Column, Job, Layer, Measurement, Sums, ratio, total
from acinus.analyses.fibrosis import pictures
from acinus.analyses.fibrosis.maps import CUFF_UM, NAMES, Maps, map_collagen
from acinus.analyses.fibrosis.patches import MOSAIC, Patch, grader_inputs, input_weights, patch_pixels, ranked_patches
from acinus.analyses.lung import LungAnalysis, LungSettings, area_columns
from acinus.analyses.overlays import class_overlay, mask_overlay
from acinus.analyses.pictures import compartments_picture
from acinus.errors import AcinusError
from acinus.images.grid import Array, enlarge
from acinus.images.regions import CLASS_COLOURS, paint
from acinus.models.file import Model
from acinus.parallel import map_in_order
from acinus.settings import setting
from acinus.tissue.classes import MAP_FACTOR
from acinus.tissue.tracing import trace

# The fibrotic fractions at which grades 1, 2 and 3 begin. The paper's "none" needs a number: healthy lung has specks.
GRADE_STARTS = (0.01, 0.10, 0.20)
COLLAGEN_COLOUR = (0, 158, 115)
MASS_LEGEND = [("Measured", (86, 180, 233)), ("Fibrotic mass", CLASS_COLOURS["Fibrosis"])]
SCORE_CURVE = ((0, *GRADE_STARTS, 0.5), (0, 0.5, 1.5, 2.5, 3))


class FibrosisSettings(LungSettings):
    stain: Literal["auto", "sirius-red", "trichrome"] = setting(
        "auto", "name it, and slides with the other stain are refused"
    )
    model: str | None = setting(None, "a model from acinus train grader, which adds its grade and score", "MODEL")


def fibrotic_fraction(sums: Sums) -> float:
    return ratio(sums["fibrotic_area_mm2"], sums["measured_area_mm2"])


def grade_of(fraction: float) -> int:
    return int(np.searchsorted(GRADE_STARTS, fraction, side="right"))


COLUMNS = [
    Column(
        "collagen_fraction",
        "Collagen fraction",
        "",
        "Collagen / stained tissue, in the measured parenchyma",
        lambda s: ratio(s["collagen_area_mm2"], s["tissue_area_mm2"]),
        compared=True,
    ),
    Column(
        "fibrotic_fraction",
        "Fibrotic fraction",
        "",
        "Dense, collagen-rich masses / measured parenchyma, air included",
        fibrotic_fraction,
        compared=True,
    ),
    Column(
        "grade",
        "Grade",
        "",
        "By fibrotic fraction: 0 under 1%, 1 under 10%, 2 under 20%, 3 above",
        lambda s: grade_of(fibrotic_fraction(s)),
        compared=True,
        is_ordinal=True,
    ),
    Column(
        "score",
        "Score",
        "",
        "The grade without its steps: it rounds to the grade, and reaches 3 at 50%",
        lambda s: float(np.interp(fibrotic_fraction(s), *SCORE_CURVE)),
        compared=True,
    ),
    Column(
        "tissue_density",
        "Tissue density",
        "",
        "Stained tissue / measured parenchyma, air included",
        lambda s: ratio(s["tissue_area_mm2"], s["measured_area_mm2"]),
        compared=True,
    ),
    Column(
        "stain",
        "Stain",
        "",
        "As recognised from the image's colours",
        lambda s: " and ".join(name for name in NAMES if s[name]),
        is_text=True,
    ),
    total(
        "measured_area_mm2",
        "Measured",
        "mm²",
        f"Parenchyma, solid or not, over {CUFF_UM} µm from airways, vessels, other tissue and glass",
    ),
    total("tissue_area_mm2", "Tissue", "mm²", "Stained tissue in the measured parenchyma"),
    total("collagen_area_mm2", "Collagen", "mm²", "Collagen in the measured parenchyma"),
    total("fibrotic_area_mm2", "Masses", "mm²", "Fibrotic masses in the measured parenchyma"),
    total("cuff_collagen_area_mm2", "Cuff collagen", "mm²", "Collagen in and around airways, vessels and other tissue"),
    total("pleural_collagen_area_mm2", "Pleural collagen", "mm²", "Collagen at the lung's edge"),
]


class Fibrosis(LungAnalysis):
    name = "fibrosis"
    title = "Fibrosis"
    main_name = "fibrotic_fraction"
    settings_type = FibrosisSettings
    mpp_range = (0.04, 2.6)
    too_coarse_for = "to show collagen fibres"
    drawable = ("Fibrosis", *LungAnalysis.drawable)
    marks_solid = False
    settings: FibrosisSettings

    def __init__(self, settings: FibrosisSettings) -> None:
        super().__init__(settings)
        self.grader = self.use_model(settings.model, "grader")

    def columns(self) -> list[Column]:
        learned = []
        if self.grader:
            grades = np.array(self.grader.card["classes"], float)
            learned = [
                Column(
                    "model_grade",
                    "Learned grade",
                    "",
                    "The model's most probable grade",
                    lambda s: grades[s["votes"].argmax()],
                    compared=True,
                    is_ordinal=True,
                ),
                Column(
                    "model_score",
                    "Learned score",
                    "",
                    "Each grade weighted by the model's probability for it",
                    lambda s: grades @ s["votes"] / s["votes"].sum(),
                    compared=True,
                ),
            ]
        return [*COLUMNS[:4], *learned, *COLUMNS[4:], *area_columns(marks_solid=False)]

    def maps(self, job: Job) -> Maps:
        maps = map_collagen(self.find_lung(job), self.settings.stain, job)
        if not maps.tissue[maps.measured].any():
            raise AcinusError(
                "No parenchyma lies clear of airways, vessels and the pleura. For other organs, use --compartments "
                "none."
            )
        drawn = np.zeros(maps.masses.shape, np.uint8)
        for region in job.drawn:
            paint(
                drawn,
                maps.lung.compartments.grid,
                region.shape,
                2 if region.name == "Fibrosis" else int(region.name == "Consolidation"),
            )
        np.copyto(maps.masses, (drawn == 2) & maps.measured, where=drawn > 0)
        return maps

    def measure(self, job: Job) -> Measurement:
        maps = self.maps(job)
        lung, patches = maps.lung, ranked_patches(maps)
        sums = area_sums(maps) | lung.area_sums() | {name: int(name == maps.stain) for name in NAMES}
        if self.grader:
            sums["votes"] = _votes(self.grader, maps, patches, job.threads)
        grid, masses, measured = lung.survey.grid, maps.masses.view(np.uint8), maps.measured.view(np.uint8)
        layers = {
            "collagen": Layer(grid, lambda box: maps.masks(box)[1] // 255),
            "fibrosis": Layer(grid, lambda box: enlarge(masses, MAP_FACTOR, box)),
            "measured": Layer(grid, lambda box: enlarge(measured, MAP_FACTOR, box)),
        }
        return Measurement(
            sums,
            lung.quality_flags(leaves_solid_out=False),
            layers=layers | lung.layers(),
            regions=lambda: [*lung.regions(), *trace(masses, lung.compartments.grid, "Fibrosis", job.threads)],
            make_overlays=lambda: [
                mask_overlay(
                    "Collagen", COLLAGEN_COLOUR, grid, layers["collagen"].read, (maps.collagen, lung.compartments.grid)
                ),
                class_overlay("Fibrosis", measured + masses, lung.compartments.grid, MASS_LEGEND, first=1),
                lung.overlay(),
            ],
            pictures=lambda: [
                compartments_picture(lung.view, lung.compartments),
                pictures.heat_map(maps),
                pictures.inset(maps, patches[0]),
                pictures.worst_patches(maps, patches),
            ],
        )

    def methods(self) -> str:
        learned = f" A learned grade and score came from {self.grader.card['description']}." if self.grader else ""
        return (
            f"{self.compartment_methods()} Parenchyma within {CUFF_UM} µm of airways, vessels, connective tissue or "
            "the pleura was left out. Collagen was identified at 1 µm per pixel by its hue relative to each slide's "
            "counterstain. Fibrotic masses were areas over 40 µm wide that were at least 70% tissue, of which at "
            "least 15% was collagen. The fibrotic fraction is their share of the parenchyma, and the collagen "
            "fraction is collagen's share of the stained tissue. Grades 1, 2 and 3 began at fibrotic fractions of "
            f"1%, 10% and 20%.{learned}"
        )


def area_sums(maps: Maps) -> dict[str, Any]:
    pixel_mm2 = maps.lung.compartments.grid.pixel_mm2
    return {
        "measured_area_mm2": np.count_nonzero(maps.measured) * pixel_mm2,
        "fibrotic_area_mm2": np.count_nonzero(maps.masses) * pixel_mm2,
        "tissue_area_mm2": maps.area_mm2(maps.tissue, maps.measured),
        "collagen_area_mm2": maps.area_mm2(maps.collagen, maps.measured),
        "cuff_collagen_area_mm2": maps.area_mm2(maps.collagen, maps.cuffs),
        "pleural_collagen_area_mm2": maps.area_mm2(maps.collagen, maps.pleura),
    }


def _votes(grader: Model, maps: Maps, patches: list[Patch], threads: int) -> Array:
    """Each grade's probability, times the area that it speaks for."""
    if maps.stain != grader.card["stain"]:
        raise AcinusError(f"This is {NAMES[maps.stain]}, but the model was trained on {NAMES[grader.card['stain']]}.")
    mode = grader.card["mode"]
    inputs = grader_inputs(
        [patch_pixels(maps, patch) for patch in (patches[:MOSAIC] if mode == "top" else patches)], mode
    )
    probabilities = np.vstack(list(map_in_order(lambda pixels: grader.predict(pixels[None]), inputs, threads)))
    return np.asarray(input_weights(patches, mode, len(inputs)) @ probabilities)


ANALYSIS = Fibrosis

"""What every analysis of lung shares: finding its compartments, their areas, and quality flags."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import shapely

from acinus.analyses.base import Analysis, Column, Flag, Job, Layer, total
from acinus.analyses.overlays import Overlay, compartment_overlay
from acinus.analyses.pictures import Thumbnail, thumbnail
from acinus.errors import AcinusError
from acinus.images.grid import Box
from acinus.images.regions import Region
from acinus.measure.focus import sharpness
from acinus.settings import Settings, setting
from acinus.tissue.classes import Compartment
from acinus.tissue.compartments import CompartmentMap, map_compartments, model_path
from acinus.tissue.survey import Survey, survey_image

LITTLE_PARENCHYMA_MM2 = 0.05
MUCH_CONSOLIDATION = 0.15
MUCH_UNSURE = 0.12
LEAST_SHARPNESS = 1.45
LEAST_STAINED_SHARE = 0.002
AREAS = {
    "parenchyma_area_mm2": (Compartment.PARENCHYMA, "Parenchyma", "Alveoli and ducts"),
    "airway_area_mm2": (Compartment.AIRWAY, "Airways", "Airway lumen and wall"),
    "vessel_area_mm2": (Compartment.VESSEL, "Vessels", "Vessel lumen and wall"),
    "other_area_mm2": (Compartment.OTHER, "Other tissue", "Cuffs, connective tissue, fat and other organs"),
    "consolidation_area_mm2": (
        Compartment.CONSOLIDATION,
        "Consolidation",
        "Solid parenchyma, which was left out",
    ),
}
HOW_FOUND = {
    "auto": "The lung, its airways, vessels and connective tissue were outlined by the network supplied with Acinus.",
    "classic": (
        "The lung was outlined by morphology, vessels were grown from their blood, and bronchi were found by a "
        "decision tree."
    ),
    "none": "The whole of each image was taken as parenchyma.",
}


class LungSettings(Settings):
    compartments: str = setting(
        "auto",
        "how lung, airways and vessels are found; none takes the whole image as parenchyma",
        "auto|classic|none|MODEL",
    )


@dataclass(frozen=True)
class Lung:
    survey: Survey
    compartments: CompartmentMap
    threads: int

    @cached_property
    def view(self) -> Thumbnail:
        return thumbnail(self.survey, self.compartments, self.threads)

    def samples(self, count: int, size_px: int) -> list[Box]:
        return [box.clipped(self.survey.grid.box) for box in self.compartments.sample_boxes(count, size_px)]

    def area_sums(self) -> dict[str, float]:
        areas = self.compartments.areas_mm2
        return {"lung_area_mm2": self.compartments.lung_mm2} | {name: areas[c] for name, (c, _, _) in AREAS.items()}

    def regions(self) -> list[Region]:
        return self.compartments.regions(self.threads)

    def overlay(self) -> Overlay:
        return compartment_overlay(self.compartments.labels, self.compartments.grid)

    def layers(self) -> dict[str, Layer]:
        def layer(compartment: Compartment) -> Layer:
            return Layer(self.survey.grid, lambda box: self.compartments.mask(compartment, box))

        return {compartment.name.lower(): layer(compartment) for compartment, _, _ in AREAS.values()}

    def quality_flags(self, leaves_solid_out: bool = True) -> list[Flag]:
        areas, flags = self.compartments.areas_mm2, []
        aerated, solid = areas[Compartment.PARENCHYMA], areas[Compartment.CONSOLIDATION]
        boxes = self.samples(8, 192)
        if sharpness(self.survey.density(box) for box in boxes if min(box.width, box.height) > 8) < LEAST_SHARPNESS:
            flags.append(
                Flag("out_of_focus", "The image looks out of focus. Thin septa may be lost or drawn too thick.")
            )
        if aerated < LITTLE_PARENCHYMA_MM2:
            flags.append(Flag("little_parenchyma", f"Only {aerated:.3f} mm² of parenchyma could be measured."))
        if leaves_solid_out and solid > MUCH_CONSOLIDATION * (aerated + solid):
            flags.append(
                Flag(
                    "consolidated",
                    f"{solid / (aerated + solid):.0%} of the parenchyma is collapsed or consolidated, and was left "
                    "out.",
                )
            )
        if self.compartments.unsure_share > MUCH_UNSURE:
            flags.append(
                Flag(
                    "network_unsure",
                    f"The network is unsure about {self.compartments.unsure_share:.0%} of the lung. Check the regions.",
                )
            )
        return flags


def area_columns(marks_solid: bool = True) -> list[Column]:
    lung = total("lung_area_mm2", "Lung", "mm²", "Area of all tissue within the outline, as on the slide")
    shown = {name: facts for name, facts in AREAS.items() if marks_solid or facts[0] != Compartment.CONSOLIDATION}
    return [lung, *(total(name, label, "mm²", meaning) for name, (_, label, meaning) in shown.items())]


class LungAnalysis(Analysis):
    drawable: tuple[str, ...] = tuple(
        compartment.region_name for compartment in (*list(Compartment)[1:], Compartment.GLASS)
    )
    marks_solid = True  # Whether solid patches are set apart from the parenchyma.

    def __init__(self, settings: LungSettings) -> None:
        super().__init__(settings)
        self.use_model(model_path(settings.compartments), "compartments")

    def compartment_methods(self) -> str:
        method = self.settings.compartments
        return HOW_FOUND.get(
            method, f"The lung, its airways and vessels were outlined by the model {Path(method).name}."
        )

    def find_lung(self, job: Job) -> Lung:
        frame = shapely.box(0, 0, job.image.width, job.image.height)
        if not all(frame.intersects(region.shape) for region in job.drawn):
            raise AcinusError(
                "A drawn region lies outside the image. Draw regions on this image, in its full-resolution pixels."
            )
        survey = job.remembered("survey", lambda: survey_image(job.image, job.threads))
        model = self.models.get("compartments")
        found = job.remembered("compartments", lambda: map_compartments(survey, model, job.threads, self.marks_solid))
        compartments = found.with_drawn(job.drawn)
        stained = cv2.mean(compartments.stain.share, compartments.labels)[0] / 255
        if stained < LEAST_STAINED_SHARE:
            raise AcinusError("No lung was found: the image shows blank glass, or its pixel size is wrong. Check both.")
        return Lung(survey, compartments, job.threads)

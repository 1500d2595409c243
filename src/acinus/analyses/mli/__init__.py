"""Mean linear intercept: find the parenchyma, tell air from tissue, and lay a protocol's test lines."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from acinus.analyses.base import Column, Flag, Job, Layer, Measurement, ratio
from acinus.analyses.lung import Lung, LungAnalysis, area_columns
from acinus.analyses.mli.chords import Chords
from acinus.analyses.mli.guideline import Guideline
from acinus.analyses.mli.protocol import Protocol
from acinus.analyses.mli.settings import MliSettings
from acinus.analyses.mli.ten_lines import TenLines
from acinus.analyses.overlays import Overlay, mask_overlay
from acinus.analyses.pictures import MARK_COLOUR, OUTLINE_COLOUR, Picture, compartments_picture, outlined_close_up
from acinus.errors import AcinusError
from acinus.images.grid import Array, Box
from acinus.tissue.airspace import AirFinder, CleanUp, HalfMaximum
from acinus.tissue.airspace_published import GreyThreshold, LearnedAir
from acinus.tissue.classes import Compartment
from acinus.tissue.components import disc

PROTOCOLS: dict[str, type[Protocol]] = {"chords": Chords, "guideline": Guideline, "ten-lines": TenLines}
COARSE_MPP = 1.25
SAMPLE_PX = 256
LEAST_IN_WALLS = 0.08  # The share of all tissue that lies in the walls of airspaces.
FAINT_AS_NOISE = 0.06
NOISY = 0.33
# Air makes up more of any inflated lung than the first, and less than the second, even in emphysema.
PLAUSIBLE_AIR = (0.25, 0.995)


class Mli(LungAnalysis):
    name = "mli"
    title = "Mean linear intercept"
    settings_type = MliSettings
    mpp_range = (0.04, 2.05)
    too_coarse_for = "to show septa"
    settings: MliSettings

    def __init__(self, settings: MliSettings) -> None:
        super().__init__(settings)
        self.protocol = PROTOCOLS[settings.protocol](settings)
        self.distribution, self.tests_homogeneity = (
            self.protocol.distribution,
            self.protocol.tests_homogeneity,
        )
        if settings.airspace not in ("auto", "threshold"):
            self.use_model(settings.airspace, "airspace")

    def columns(self) -> list[Column]:
        return [*self.protocol.columns(), *area_columns()]

    def measure(self, job: Job) -> Measurement:
        lung = self.find_lung(job)
        finder = self.air_finder(lung)
        _refuse_if_not_aerated(lung)
        # Otsu's threshold comes from the parenchyma, so a correction can change every tile.
        counted = self.protocol.measure(
            lung, finder, replace(job, memo=None) if isinstance(finder, GreyThreshold) else job
        )
        flags = lung.quality_flags()
        if job.image.scale.mean > COARSE_MPP:
            flags.append(
                Flag(
                    "coarse_pixels",
                    "Pixels are about as wide as a septum. Septa are drawn too thick, and the palest are lost.",
                )
            )

        if isinstance(finder, HalfMaximum) and finder.faintest > NOISY:
            flags.append(Flag("noisy", "Noise or compression is strong for so pale a stain. Pale septa may be lost."))

        def air(box: Box) -> Array:
            measured: Array = finder.air(box) & lung.compartments.mask(Compartment.PARENCHYMA, box)
            return measured

        return Measurement(
            counted.sums | lung.area_sums(),
            flags + counted.flags,
            counted.tables,
            {"air": Layer(lung.survey.grid, air)} | lung.layers() | counted.layers,
            lung.regions,
            lambda: [compartments_picture(lung.view, lung.compartments), _inset(lung, finder), *counted.pictures()],
            lambda: [lung.overlay(), _septa_overlay(lung, finder), *counted.overlays],
        )

    def air_finder(self, lung: Lung) -> AirFinder:
        settings = self.settings
        if settings.airspace == "auto":
            return HalfMaximum(lung.survey, CleanUp(settings.smallest_airspace_um2, settings.largest_free_cell_um2))
        if settings.airspace != "threshold":
            return LearnedAir(lung.survey, self.models["airspace"])
        if settings.grey_threshold:
            return GreyThreshold(lung.survey, settings.grey_threshold)
        return GreyThreshold.by_otsu(lung.survey, lung.samples(32, SAMPLE_PX))

    def methods(self) -> str:
        settings = self.settings
        if settings.airspace == "auto":
            how = (
                "at 1 µm per pixel, at half of each wall's own optical density after correcting for illumination and "
                f"stain strength. Holes under {settings.smallest_airspace_um2:g} µm² were counted as capillaries, and "
                f"compact islands under {settings.largest_free_cell_um2:g} µm² as free cells"
            )
        elif settings.airspace == "threshold":
            level = settings.grey_threshold or "by Otsu's method"
            how = f"by a grey threshold ({level}), followed by one erosion, two dilations and one erosion of the air"
        else:
            how = f"by the network {Path(settings.airspace).name}"
        airspace = f"Air and tissue were separated {how}."
        shrinkage = (
            "No correction was made for shrinkage."
            if settings.shrinkage == 1
            else f"Lengths were divided by a linear shrinkage factor of {settings.shrinkage:g}."
        )
        return (
            f"{self.compartment_methods()} Solid patches wider than 60 µm were left out. {airspace} "
            f"{self.protocol.methods()} {shrinkage} The values depend on how the lungs were inflated and fixed."
        )


def _refuse_if_not_aerated(lung: Lung) -> None:
    labels, stain = lung.compartments.labels, lung.compartments.stain.share
    # Away from its rim, since the rim of any tissue has air on one side.
    inner = cv2.erode((labels == Compartment.PARENCHYMA.value).view(np.uint8), disc(7))
    walls, all_tissue = (cv2.mean(stain, mask)[0] * cv2.countNonZero(mask) / 255 for mask in (inner, labels))
    air_share = 1 - ratio(walls, cv2.countNonZero(inner))
    is_solid = walls < LEAST_IN_WALLS * all_tissue or not air_share > PLAUSIBLE_AIR[0]
    if air_share > PLAUSIBLE_AIR[1] or (is_solid and lung.survey.strength < FAINT_AS_NOISE):
        raise AcinusError(
            "No septa were found: the image shows blank glass, or is far too pale. Check the stain and the exposure."
        )
    if is_solid:
        raise AcinusError(
            "No inflated parenchyma was found: the tissue is solid lung, an airway or another organ. If the image does "
            "show alveoli, check its pixel size, or draw them and use --annotations."
        )


def _septa_overlay(lung: Lung, finder: AirFinder) -> Overlay:
    compartments = lung.compartments
    from_afar = compartments.stain.share * (compartments.labels == Compartment.PARENCHYMA.value)

    def septa(box: Box) -> Array:
        return np.asarray(compartments.mask(Compartment.PARENCHYMA, box) > finder.air(box))

    return mask_overlay("Septa", MARK_COLOUR, lung.survey.grid, septa, (from_afar, compartments.grid))


def _inset(lung: Lung, finder: AirFinder) -> Picture:
    box = lung.samples(1, SAMPLE_PX)[0]
    box = box._replace(bottom=min(box.bottom, box.top + SAMPLE_PX * 3 // 4))
    rgb = outlined_close_up(lung.survey, lung.compartments, box, finder.air(box))
    return Picture(
        "septa",
        "Septa at full resolution",
        rgb,
        box.width * lung.survey.grid.mpp,
        [("Air meets tissue", OUTLINE_COLOUR)],
    )


ANALYSIS = Mli

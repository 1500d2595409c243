"""The training data of the shipped compartment network. docs/training.md describes the data folder."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import shapely

from acinus.images.annotations.reading import read_annotations
from acinus.images.grid import Array, Grid
from acinus.images.image import Image
from acinus.images.labels import labels_on_grid, read_label_image
from acinus.images.opening import open_source
from acinus.images.regions import Region
from acinus.images.source import ArraySource, Scale
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import Anatomy, Structure, field, section, with_fibrosis, with_lesions
from acinus.simulate.render import Look, render
from acinus.simulate.stains import PALETTES
from acinus.tissue.classes import MAP_FACTOR, Compartment
from acinus.tissue.components import disc
from acinus.tissue.survey import Survey, survey_image
from acinus.tissue.tracing import trace
from acinus.training.augment import AIRWAY, GLASS, OTHER, PARENCHYMA, VESSEL
from acinus.training.examples import BIT_OF_LABEL, Example, labels_from_regions, make_example

OUTLINES = Path(__file__).parent / "outlines"
LOBES = ("mouse35-a", "mouse35-b", "mouse37")
# By the start of the file name. Where a source states no scale, it is estimated from the size of cells.
MPP = {
    "field": 0.25, "dim-camera": 0.218, "injury": 0.3, "whole-section": 1.82, "overview": 4.0, "human-normal": 1.6,
    "human-fibrotic": 3.0, "human-pneumonia": 1.3, "human-oedema": 0.55, "human-emphysema": 0.6,
}  # fmt: skip
SIMULATED_LUNGS = 120
LESIONS = ("necrosis", "granuloma", "scar", "oedema")
SIMULATED_UM = (2000.0, 2000.0)


def mpp_of(path: Path) -> float:
    return next(mpp for start, mpp in MPP.items() if path.name.startswith(start))


def surveyed(path: Path, mpp: float) -> Survey:
    return survey_image(Image(open_source(path), Scale(mpp, mpp, "recipe")))


def surveyed_array(rgb: Array, mpp: float) -> Survey:
    return survey_image(Image(ArraySource(rgb), Scale(mpp, mpp, "recipe")))


def label_image(path: Path, survey: Survey) -> Array:
    labels = read_label_image(path)
    return labels_on_grid(labels, (survey.image.width, survey.image.height), survey.grid.coarser(MAP_FACTOR))


def lobe(data: Path, name: str) -> tuple[Survey, Array]:
    survey = surveyed(data / f"lung-lobes/images/{name}.jpg", 1.0)
    return survey, label_image(data / f"lung-lobes/labels/{name}.png", survey)


def outlined(data: Path, coarse: bool) -> Iterator[Example]:
    """Other labs' images with model-labelled outlines: the sharp ones, or the coarse overviews."""
    for outlines in sorted(OUTLINES.rglob("*.geojson")):
        path = data / outlines.relative_to(OUTLINES).with_suffix("")
        if path.name.startswith("overview") == coarse:
            survey = surveyed(path, mpp_of(path))
            labels = labels_from_regions(read_annotations(outlines), survey.grid.coarser(MAP_FACTOR))
            yield make_example(survey, BIT_OF_LABEL[labels])


def influenza(data: Path) -> Iterator[Example]:
    """Its labels mark parenchyma, inflamed or not. What they leave out within the lung is of no stated class."""
    for path in sorted((data / "lung-influenza/images").glob("*.jpg")):
        survey = surveyed(path, 4.0)
        lung = (label_image(data / f"lung-influenza/labels/{path.stem}.png", survey) > 0).view(np.uint8)
        filled = cv2.fillPoly(
            np.zeros_like(lung), cv2.findContours(lung, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], 1
        )
        allowed = np.where(filled, AIRWAY | VESSEL | OTHER, GLASS | AIRWAY | VESSEL | OTHER).astype(np.uint8)
        allowed[cv2.dilate(lung, disc(9)) > 0] = 0  # The outlines are loose.
        allowed[cv2.erode(lung, disc(9)) > 0] = PARENCHYMA
        yield make_example(survey, allowed)


def heart(data: Path) -> Iterator[Example]:
    for path in sorted((data / "collagen").glob("trichrome-heart-*.jpg")):
        survey = surveyed(path, 1.0)
        yield make_example(survey, np.full(survey.grid.coarser(MAP_FACTOR).shape, OTHER | VESSEL, np.uint8))


def real_anatomy(path: Path, rng: np.random.Generator) -> Anatomy:
    """Part of a real label map, at 4 µm a pixel, around one of its airways or vessels."""
    labels = read_label_image(path)
    side = int(SIMULATED_UM[0] / 4)
    centre = rng.choice(np.argwhere((labels == Compartment.AIRWAY) | (labels == Compartment.VESSEL)))
    top, left = centre + rng.integers(-side // 4, side // 4, 2) + side // 2
    part = np.pad(labels, side)[top : top + side, left : left + side]

    def shapes(mask: Array) -> list[shapely.Geometry]:
        regions = trace(np.pad(mask, 20, "edge"), Grid(4, side, side, (4, 4)), "")
        moved = [shapely.transform(region.shape, lambda xy: xy - 80) for region in regions]
        return [shape for shape in shapely.buffer(shapely.buffer(moved, -8), 8) if not shape.is_empty]

    tubes = (Compartment.OTHER, Compartment.VESSEL, Compartment.AIRWAY)
    structures = [Structure(compartment, shape) for compartment in tubes for shape in shapes(part == compartment)]
    return Anatomy(SIMULATED_UM, shapely.union_all(shapes(part > 0)), tuple(structures))


def true_labels(anatomy: Anatomy, survey: Survey) -> Array:
    to_file = 1 / survey.image.scale.mean
    layers = [
        Structure(Compartment.GLASS, anatomy.frame.buffer(20)),
        Structure(Compartment.PARENCHYMA, anatomy.lobe.buffer(3)),
    ]
    layers += sorted(anatomy.structures, key=lambda structure: -structure.compartment)
    regions = [Region(s.compartment.region_name, shapely.transform(s.outline, lambda xy: xy * to_file)) for s in layers]
    return labels_from_regions(regions, survey.grid.coarser(MAP_FACTOR))


def simulated(data: Path, seed: int) -> Iterator[Example]:
    rng = np.random.default_rng(seed)
    maps = sorted((data / "lung-shapes/lobes").glob("*.png"))
    for index in range(SIMULATED_LUNGS):
        own_seed = int(rng.integers(2**31))
        if index % 6 == 0:
            anatomy, lm = field(SIMULATED_UM), rng.uniform(80, 220)
        elif index % 6 < 3:
            anatomy, lm = (
                section(SIMULATED_UM, own_seed, 2, 7, 3),
                np.exp(rng.uniform(np.log(22), np.log(170))),
            )
        else:
            anatomy, lm = (
                real_anatomy(maps[rng.integers(len(maps))], rng),
                np.exp(rng.uniform(np.log(22), np.log(170))),
            )
        stain = str(rng.choice(list(PALETTES)))
        if index % 4 == 1:
            anatomy, lm = with_fibrosis(anatomy, rng.uniform(0.1, 0.5), own_seed), min(lm, 60)
        elif index % 12 in (2, 8):
            anatomy, stain = (
                with_lesions(section(SIMULATED_UM, own_seed, 1, 3), rng.choice(LESIONS, 4).tolist(), own_seed),
                "h&e",
            )
        septum = min(rng.lognormal(np.log(3.5), 0.5) + 0.5, lm / 4)
        lung = grow_lung(anatomy, lm, own_seed, septum, rng.uniform(0.03, 0.36), rng.uniform(3, lm / 3.5))
        rgb = render(lung, 1.0, Look(stain, artefacts=40, blur_um=rng.uniform(0.3, 1), jpeg_quality=None), own_seed)
        survey = surveyed_array(rgb, 1.0)
        yield make_example(survey, BIT_OF_LABEL[true_labels(anatomy, survey)])

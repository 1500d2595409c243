"""Normal or lesioned, by a classifier that a lab trained on its own examples."""

import math

import numpy as np

from acinus.analyses.base import Analysis, Column, Flag, Job, Layer, Measurement, Sums
from acinus.analyses.classify.fields import CELL_PX, Field, find_fields, model_grid
from acinus.analyses.classify.verdict import LEAST_ABNORMAL_SHARE, UNFAMILIAR, Verdicts
from acinus.analyses.overlays import class_overlay
from acinus.analyses.pictures import Picture, tinted
from acinus.errors import AcinusError
from acinus.images.grid import Array, Grid, crop
from acinus.images.image import Image
from acinus.images.regions import Colour, Region
from acinus.measure.features import tile_features, turned
from acinus.models.file import Model
from acinus.models.linear import LinearHead
from acinus.parallel import map_in_order
from acinus.settings import Settings, setting
from acinus.tissue.tracing import trace

NORMAL_COLOUR, UNFAMILIAR_COLOUR = (0, 158, 115), (60, 60, 60)
COLOURS: list[Colour] = [(213, 94, 0), (0, 114, 178), (240, 228, 66), (136, 34, 85), (86, 180, 233), (230, 159, 0)]
PHOTO_PX, MAP_PX = 480, 1400
NO_TISSUE = 255
SURE = 0.9
COARSEST_ENLARGEMENT = 2.5


class ClassifySettings(Settings):
    model: str | None = setting(None, "a model from acinus train classifier (required)", "MODEL")


def field_features(tiles: Array, model: Model, alone: bool) -> Array:
    """A field that is a whole image is seen twice, turned. On a slide the many fields average out instead."""
    return np.asarray(tile_features(np.vstack([tiles, turned(tiles, 1)]) if alone else tiles, model).mean(axis=0))


class Classify(Analysis):
    name = "classify"
    title = "Tissue classes"
    settings_type = ClassifySettings
    mpp_range = None
    triage = True

    def __init__(self, settings: ClassifySettings) -> None:
        super().__init__(settings)
        if not (model := self.use_model(settings.model, "classifier")):
            raise AcinusError("Name the model with --model. Make one with: acinus train classifier")
        self.model, self.card = model, model.card
        classes, normal = self.card["classes"], self.card["normal"]
        self.verdicts = Verdicts(classes, classes.index(normal) if normal else None)

    def columns(self) -> list[Column]:
        verdicts, has_normal = self.verdicts, self.verdicts.normal is not None

        def confidence(sums: Sums) -> float:
            label = verdicts.overall(sums["areas"])
            familiar = sums["familiar_areas"][label]  # The calibration says nothing about the rest.
            return sums["confidences"][label] / familiar if 2 * familiar > sums["areas"][label] else math.nan

        def of_class(index: int, name: str) -> list[Column]:
            stem = [*self.card["column_names"], UNFAMILIAR][index]
            return [
                Column(
                    f"{stem}_fraction",
                    f"{name}, share",
                    "",
                    f"Share of the tissue that is {name}",
                    lambda s: s["areas"][index] / s["areas"].sum(),
                    compared=name != UNFAMILIAR,
                ),
                Column(
                    f"{stem}_area_mm2",
                    name,
                    "mm²",
                    f"Area that is {name}; empty without a pixel size",
                    lambda s: s["areas_mm2"][index],
                ),
            ]

        settled = "normal" if has_normal else "its best class"
        return [
            Column(
                "label",
                "Label",
                "",
                "Normal only if nearly all tissue is; otherwise the most extensive other class",
                lambda s: verdicts.names[verdicts.overall(s["areas"])],
                is_text=True,
            ),
            Column(
                "confidence",
                "Confidence",
                "",
                "Calibrated probability of the label, over the tissue that has it; empty if that is unfamiliar",
                confidence,
            ),
            Column(
                "priority",
                "Abnormality" if has_normal else "Doubt",
                "",
                f"One minus the probability of {settled}, over all tissue; unfamiliar tissue counts as 1",
                lambda s: s["priority"] / s["areas"].sum(),
                compared=True,
            ),
            *(column for index, name in enumerate(verdicts.names) for column in of_class(index, name)),
        ]

    def measure(self, job: Job) -> Measurement:
        model, image = self.model, job.image
        if job.drawn:
            raise AcinusError("classify doesn't use drawn regions. Leave out --annotations.")
        head, grid = LinearHead(**model.arrays), self._grid(image)
        fields, tissue = find_fields(image, grid, self.card["field_px"])

        def judge(field: Field) -> tuple[Array, bool]:
            features = field_features(field.read(image, grid), model, len(fields) == 1)[None]
            return head.probabilities(features)[0], head.is_unfamiliar(features)[0]

        probabilities, unfamiliar = map(np.array, zip(*map_in_order(judge, fields, job.threads), strict=True))
        labels, sizes = (
            self.verdicts.of_fields(probabilities, unfamiliar),
            np.array([field.tissue_px for field in fields]),
        )
        confidences = np.pad(probabilities, ((0, 0), (0, 1)))[np.arange(len(fields)), labels]
        areas = np.bincount(labels, sizes, len(self.verdicts.names))
        sums = {
            "areas": areas,
            "areas_mm2": areas * (grid.pixel_mm2 if image.scale.is_known else math.nan),
            "familiar_areas": np.bincount(labels, sizes * ~unfamiliar, len(areas)),
            "confidences": np.bincount(labels, sizes * ~unfamiliar * confidences, len(areas)),
            "priority": sizes @ self.verdicts.priority(probabilities, unfamiliar),
        }
        cells, classes = grid.coarser(CELL_PX), np.full(tissue.shape, NO_TISSUE, np.uint8)
        for field, label in zip(fields, labels, strict=True):
            classes[field.box.coarser(CELL_PX).slices] = label
        classes[tissue == 0] = NO_TISSUE
        return Measurement(
            sums,
            self._flags(image, sizes @ unfamiliar / sizes.sum(), areas, labels[confidences >= SURE]),
            layers={
                stem: _layer(cells, classes, index)
                for index, stem in enumerate([*self.card["column_names"], UNFAMILIAR])
            },
            regions=lambda: self._regions(cells, classes),
            make_overlays=lambda: [
                class_overlay("Classes", classes, cells, list(zip(self.verdicts.names, self._colours(), strict=True)))
            ],
            pictures=lambda: self._pictures(image, grid, classes if len(fields) > 1 else None),
        )

    def _grid(self, image: Image) -> Grid:
        mpp = self.card["mpp"]
        if mpp and image.scale.is_known and not mpp / 50 < image.scale.mean < COARSEST_ENLARGEMENT * mpp:
            raise AcinusError(
                f"The image has {image.scale.mean:.3g} µm a pixel, from {image.scale.origin}, too far from the model's "
                f"{mpp:.3g}. Use images like the examples, or give the true size with --mpp."
            )
        return model_grid(image, mpp, self.card["downsample"])

    def _flags(self, image: Image, unfamiliar_share: float, areas: Array, sure_labels: Array) -> list[Flag]:
        flags, normal = [], self.verdicts.normal
        if unfamiliar_share >= LEAST_ABNORMAL_SHARE:
            flags.append(
                Flag(
                    UNFAMILIAR,
                    f"{unfamiliar_share:.0%} of the tissue is unlike all the training images, so its label may be "
                    "wrong.",
                )
            )
        if self.verdicts.overall(areas) == normal and (sure_labels != normal).any():
            flags.append(Flag("focal", "Nearly all is normal, but a small part clearly is not. See the class map."))
        if bool(self.card["mpp"]) != image.scale.is_known:
            flags.append(
                Flag(
                    "scale_assumed",
                    "Only one of image and model has a pixel size, so the image was taken to be magnified like the "
                    "examples.",
                )
            )
        return flags

    def _colours(self) -> list[Colour]:
        colours = [COLOURS[index % len(COLOURS)] for index in range(len(self.verdicts.classes))]
        if self.verdicts.normal is not None:
            colours.insert(self.verdicts.normal, NORMAL_COLOUR)
        return [*colours[: len(self.verdicts.classes)], UNFAMILIAR_COLOUR]

    def _regions(self, cells: Grid, classes: Array) -> list[Region]:
        named = enumerate(zip(self.verdicts.names, self._colours(), strict=True))
        return [
            Region(name, r.shape, colour)
            for index, (name, colour) in named
            for r in trace(classes == index, cells, name)
        ]

    def _pictures(self, image: Image, grid: Grid, classes: Array | None) -> list[Picture]:
        view = grid.coarser(math.ceil(max(grid.shape) / (PHOTO_PX if classes is None else MAP_PX)))
        rgb, width_um = image.read(view, view.box), view.width * view.mpp if image.scale.is_known else math.nan
        if classes is None:
            return [Picture("image", "", rgb, width_um)]
        colours = self._colours()
        rows, columns = ((np.arange(side) * view.mpp / grid.mpp // CELL_PX).astype(int) for side in view.shape)
        shown = classes[np.ix_(rows, columns)]
        painted = tinted(rgb, np.array(colours, np.uint8).take(shown, axis=0, mode="clip"), shown != NO_TISSUE, 0.4)
        legend = [(self.verdicts.names[index], colours[index]) for index in np.unique(classes) if index != NO_TISSUE]
        return [Picture("classes", "Classes", painted, width_um, legend), Picture("image", "The image", rgb, width_um)]

    def methods(self) -> str:
        data = self.card["training_data"]
        return (
            f"Tissue was classified as {' or '.join(self.verdicts.classes)} by {self.card['description']}, trained on "
            f"{data['images']} images. Larger images were cut into fields of the training images' size. Fields unlike "
            "all the training images were flagged, and never counted as normal."
        )


def _layer(cells: Grid, classes: Array, index: int) -> Layer:
    return Layer(cells, lambda box: (crop(classes, box) == index).view(np.uint8))


ANALYSIS = Classify

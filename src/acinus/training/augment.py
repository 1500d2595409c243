"""Random training patches, changed so that a few scans stand for many labs."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from acinus.images.grid import Array
from acinus.simulate.canvas import smooth_noise
from acinus.simulate.render import through_jpeg
from acinus.simulate.stains import CYTOPLASM, PALETTES, recolour, to_rgb
from acinus.tissue.classes import Compartment
from acinus.tissue.coarse import TO_MAP
from acinus.tissue.components import disc
from acinus.tissue.network import as_input
from acinus.tissue.survey import LUMINANCE, OPTICAL_DENSITY
from acinus.training.examples import Example

GLASS, PARENCHYMA, AIRWAY, VESSEL, OTHER = (1 << compartment for compartment in list(Compartment)[:5])
# How often a patch is centred on each class.
ANY_CLASS = np.array([0.12, 0.33, 0.15, 0.31, 0.09])
TUBES = np.array([0, 0, 0.3, 0.7, 0])
ONLY_PARENCHYMA = np.array([1e-9, 1, 1e-9, 1e-9, 1e-9])
SMALLEST_FIELD_PX = 300
WHITE = (255, 255, 255)


@dataclass
class Patch:
    rgb: Array
    inside: Array
    allowed: Array


class PatchMaker:
    def __init__(self, examples: Sequence[Example], weights: Sequence[float], seed: int) -> None:
        self.examples = examples
        self.weights = np.array(weights)
        self.size = 0  # Of the batch being made.
        self.rng = np.random.default_rng(seed)
        self._has_class = np.array([[len(places) > 0 for places in example.places] for example in examples])

    def batch(self, count: int, size: int) -> tuple[Array, Array]:
        self.size = size
        patches = [self.patch() for _ in range(count)]
        return np.stack([as_input(p.rgb, p.inside) for p in patches]), np.stack([p.allowed for p in patches])

    def patch(self) -> Patch:
        # Strongly enlarged parenchyma passes for emphysema, or for a larger species.
        patch = self._cut(ANY_CLASS, self._between(1.4, 3) if self._chance(0.15) else self._between(0.72, 1.4), 0.3)
        if self._chance(0.18):
            self._destroy_walls(patch)
        elif self._chance(0.08):
            self._cut_edge(patch)
        solid = self._consolidate(patch) if self._chance(0.2) else np.zeros(patch.allowed.shape, bool)
        for _ in range(2):
            if self._chance(0.22) and (self._has_class * TUBES).any():
                self._paste_tube(patch)
        if self._chance(0.12):
            patch.rgb = cv2.addWeighted(patch.rgb, 0.3, cv2.erode(patch.rgb, disc(3)), 0.7, 0)  # Thicker walls.
        patch.rgb = self._degrade(self._restain(patch, solid))
        if self._chance(0.06):
            self._mark_glass(patch)
        if self.size > SMALLEST_FIELD_PX and self._chance(0.3):
            self._crop_to_field(patch)
        return patch

    def _chance(self, probability: float) -> bool:
        return self.rng.uniform() < probability

    def _between(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def _cut(self, class_shares: Array, zoom: float, jitter: float) -> Patch:
        odds = (self._has_class * class_shares * self.weights[:, None]).ravel()
        index, compartment = divmod(self.rng.choice(len(odds), p=odds / odds.sum()), len(class_shares))
        example = self.examples[index]
        centre = self.rng.choice(example.places[compartment])
        angle, stretch = self.rng.uniform(0, 2 * np.pi), self._between(0.85, 1.18)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = turn * [stretch * self.rng.choice([-1, 1]), 1 / stretch] * zoom
        side = self.size // TO_MAP
        shift = side * (0.5 + self.rng.uniform(-jitter, jitter, 2)) - linear @ centre
        half = np.full(2, (TO_MAP - 1) / 2)  # The centre of the first map pixel, in overview pixels.
        fine = np.c_[linear, TO_MAP * shift + half - linear @ half]
        coarse = np.c_[linear, shift]
        inside = cv2.warpAffine(np.ones_like(example.allowed), coarse, (side, side), flags=cv2.INTER_NEAREST)
        return Patch(
            cv2.warpAffine(example.rgb, fine, (self.size, self.size), borderValue=WHITE),
            _finer(inside),
            cv2.warpAffine(example.allowed, coarse, (side, side), flags=cv2.INTER_NEAREST),
        )

    def _destroy_walls(self, patch: Patch) -> None:
        """Emphysema: empty spaces up to half a millimetre wide, which are still parenchyma."""
        shape = patch.allowed.shape
        field = smooth_noise(self.rng, shape, self._between(14, 55)) + 0.12 * smooth_noise(self.rng, shape, 6)
        lost = np.abs(field) > self.rng.uniform(0.25, 0.9)
        deep = cv2.erode((patch.allowed == PARENCHYMA).view(np.uint8), disc(9))
        cv2.copyTo(np.full_like(patch.rgb, 254), _finer(np.where(lost, deep, np.uint8(0))), patch.rgb)

    def _consolidate(self, patch: Patch) -> Array:
        """Collapse, exudate or a scar: real parenchyma laid over itself, which is still parenchyma."""
        shape = patch.allowed.shape
        field = smooth_noise(self.rng, shape, self._between(18, 90)) + 0.15 * smooth_noise(self.rng, shape, 5)
        solid: Array = (field > self.rng.uniform(0, 1.1)) & (patch.allowed == PARENCHYMA)
        donor = self._cut(ONLY_PARENCHYMA, self._between(0.7, 1.2), 0.1)
        layer = cv2.LUT(donor.rgb, OPTICAL_DENSITY) * _finer((donor.allowed == PARENCHYMA).view(np.uint8))[..., None]
        density = layer + layer[::-1] + layer[:, ::-1] + layer.transpose(1, 0, 2)
        matrix = PALETTES["h&e"][CYTOPLASM] * np.float32(self.rng.uniform(0.1, 1))
        filled = to_rgb(density * np.float32(min(1, self.rng.uniform(0.1, 0.5) / (density.mean() + 1e-3))) + matrix)
        cv2.copyTo(np.minimum(filled, patch.rgb), _finer(solid.view(np.uint8)), patch.rgb)
        return solid

    def _cut_edge(self, patch: Patch) -> None:
        """A trimmed block ends without a pleura. Unlike an airspace, its glass has no far side."""
        side = patch.allowed.shape[0]
        y, x = np.mgrid[:side, :side] - side / 2
        angle = self.rng.uniform(0, 2 * np.pi)
        beyond = x * np.cos(angle) + y * np.sin(angle) + 3 * smooth_noise(self.rng, (side, side), 25)
        glass = (beyond > self.rng.uniform(-0.25, 0.2) * side) & (patch.inside[::TO_MAP, ::TO_MAP] > 0)
        patch.allowed[glass] = GLASS
        cv2.copyTo(np.full_like(patch.rgb, 254), _finer(glass.view(np.uint8)), patch.rgb)

    def _paste_tube(self, patch: Patch) -> None:
        """A real airway or vessel, with its cuff, in other parenchyma."""
        donor = self._cut(TUBES, self._between(0.6, 1.7), 0.3)
        _, parts = cv2.connectedComponents(
            ((donor.allowed > 0) & (donor.allowed & (GLASS | PARENCHYMA) == 0)).view(np.uint8)
        )
        # A tube that the donor's own edge cuts would end in mid-air.
        cut = parts[cv2.dilate(donor.inside[::TO_MAP, ::TO_MAP] ^ 1, disc(3)) > 0]
        tubes = (parts > 0) & ~np.isin(parts, cut) & ~np.isin(parts, parts[patch.allowed != PARENCHYMA])
        patch.allowed[tubes] = donor.allowed[tubes]
        cv2.copyTo(donor.rgb, cv2.dilate(_finer(tubes.view(np.uint8)), disc(3)), patch.rgb)

    def _restain(self, patch: Patch, solid: Array) -> Array:
        rng, rgb = self.rng, patch.rgb
        if self._chance(0.45):
            stain = rng.choice(list(PALETTES), p=[0.3, 0.35, 0.35])
            palette = np.abs(PALETTES[stain] * rng.lognormal(0, 0.25, (4, 1)) + rng.normal(0, 0.05, (4, 3)))
            in_walls = cv2.blur((patch.allowed & (VESSEL | OTHER) > 0).astype(np.float32), (7, 7)) * rng.uniform(0, 0.9)
            bundles = np.abs(smooth_noise(rng, solid.shape, self._between(1.2, 5))) < rng.uniform(0.3, 2)
            in_walls += solid * bundles * np.float32(rng.uniform(-0.2, 1.3)).clip(0)
            fibrosis = (smooth_noise(rng, in_walls.shape, self._between(2, 50)) + rng.uniform(-1, 0.7)) * rng.uniform(
                0, 0.6
            )
            share = cv2.resize(np.clip(in_walls + np.maximum(fibrosis, 0), 0, 1), rgb.shape[1::-1])
            rgb = recolour(rgb, palette.astype(np.float32), share)
        mixing = np.eye(3) + rng.normal(0, 0.12, (3, 3))
        greyness = 1.0 if self._chance(0.04) else rng.uniform(-0.4, 0.4)
        mixing = (1 - greyness) * mixing + greyness * LUMINANCE
        # Restaining changes the overall strength, which the survey would have undone.
        strength = np.clip(
            (260 - np.mean(patch.rgb[::4, ::4] @ LUMINANCE)) / (260 - np.mean(rgb[::4, ::4] @ LUMINANCE)),
            0.5,
            2,
        )
        density = cv2.transform(cv2.LUT(rgb, OPTICAL_DENSITY), mixing * strength * self._between(0.6, 1.6))
        shading = np.maximum(smooth_noise(rng, rgb.shape[:2], 150), 0) * np.float32(rng.uniform(0, 0.03))
        return to_rgb(density + cv2.merge([shading] * 3))

    def _degrade(self, rgb: Array) -> Array:
        if self._chance(0.3):
            rgb = cv2.GaussianBlur(rgb, (0, 0), self.rng.uniform(0.4, 1.2))
        elif self._chance(0.4):
            amount = self.rng.uniform(0.3, 1.5)
            rgb = cv2.addWeighted(rgb, 1 + amount, cv2.blur(rgb, (3, 3)), -amount, 0)
        if self._chance(0.3):
            grain = self.rng.integers(0, self.rng.integers(2, 10), rgb.shape, np.uint8)
            rgb = cv2.subtract(rgb, grain)
        return through_jpeg(rgb, int(self.rng.integers(45, 95))) if self._chance(0.3) else rgb

    def _mark_glass(self, patch: Patch) -> None:
        """A pen stroke or a black frame. Nothing under it can be measured."""
        mark = np.zeros_like(patch.allowed)
        points = self.rng.integers(-40, mark.shape[0] + 40, (3, 2)).astype(np.int32)
        cv2.polylines(mark, [points], False, 1, int(self._between(4, 70)))
        ink = self.rng.uniform(0.02, 0.55, 3) * self.rng.uniform()
        cv2.copyTo(cv2.transform(patch.rgb, np.diag(ink)), _finer(mark), patch.rgb)
        patch.allowed[mark > 0] = np.where(patch.allowed[mark > 0] == GLASS, GLASS, GLASS | OTHER)

    def _crop_to_field(self, patch: Patch) -> None:
        side = patch.allowed.shape[0]
        left, top = self.rng.integers(0, side // 4, 2) * self.rng.integers(0, 2, 2)
        right, bottom = self.rng.integers(side * 2 // 3, side + 1, 2)
        field = np.zeros_like(patch.allowed)
        field[top:bottom, left:right] = 1
        patch.allowed *= field
        patch.inside &= _finer(field)


def _finer(mask: Array) -> Array:
    return cv2.resize(mask, None, fx=TO_MAP, fy=TO_MAP, interpolation=cv2.INTER_NEAREST)

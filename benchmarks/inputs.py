"""Slides and camera fields of any size, paved with one lobe. They are for timing only."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile
from pylibCZIrw import czi

from acinus.images.grid import Array, Box, shrink
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import section, with_fibrosis, with_lesions
from acinus.simulate.render import Look, render

SEED = 2027
LOBE_UM = (3840.0, 2880.0)
TILE_PX, CZI_TILE_PX = 240, 1920
SLIDE, FIELD = Box(0, 0, 21_052, 18_124), Box(0, 0, 2048, 1536)
Encoder = Callable[[Array], bytes | bytearray]
# Each format's TIFF compression, encoder and pyramid.
TIFF_FORMATS: dict[str, tuple[int, Encoder, tuple[int, ...]]] = {
    "jpeg": (tifffile.COMPRESSION.JPEG, partial(imagecodecs.jpeg8_encode, level=70), (1, 4, 16)),
    "jpeg2000": (
        tifffile.COMPRESSION.APERIO_JP2000_RGB,
        partial(imagecodecs.jpeg2k_encode, level=38, codecformat="J2K", reversible=False, resolutions=5),
        (1, 4, 16),
    ),
    "flat": (tifffile.COMPRESSION.ADOBE_DEFLATE, partial(imagecodecs.deflate_encode, level=1), (1,)),
}


@dataclass(frozen=True)
class Input:
    size: Box
    mpp: float = 0.5
    count: int = 1
    format: str = "jpeg"

    @property
    def is_field(self) -> bool:
        return self.size == FIELD


INPUTS = {
    "field": Input(FIELD),
    "500-fields": Input(FIELD, count=500),
    "slide": Input(SLIDE),
    "6-slides": Input(SLIDE, count=6),
    "10x-slide": Input(Box(0, 0, 66_572, 57_313)),
    "jpeg-40x": Input(SLIDE, 0.25),
    **{
        f"{form}-{objective}x": Input(SLIDE, 10 / objective, format=form)
        for form in ("jpeg2000", "czi", "flat")
        for objective in (20, 40)
    },
    "5000-fields": Input(FIELD, count=5000),
    "huge-slide": Input(Box(0, 0, 160_000, 90_000), 0.25),
}


@cache
def lobe(tissue: str, mpp: float) -> Array:
    """`tissue` is healthy, fibrotic, infected, or the path of an image at 1 µm a pixel. Its sides are whole tiles."""
    if tissue in ("healthy", "fibrotic", "infected"):
        anatomy = section(LOBE_UM, SEED, airways=3, vessels=6)
        if tissue == "fibrotic":
            anatomy = with_fibrosis(anatomy, 0.2, SEED)
        if tissue == "infected":
            anatomy = with_lesions(anatomy, ["necrosis"] * 4, SEED, radii_um=(400, 500))
        look = Look("sirius-red" if tissue == "fibrotic" else "h&e", jpeg_quality=None)
        rgb = cv2.resize(render(grow_lung(anatomy, 33, SEED), 0.5, look, SEED), None, fx=0.5 / mpp, fy=0.5 / mpp)
    else:
        rgb = cv2.imread(tissue, cv2.IMREAD_COLOR_RGB)
        rgb = cv2.resize(rgb, None, fx=1 / mpp, fy=1 / mpp, interpolation=cv2.INTER_CUBIC)
    glass = np.percentile(rgb[::8, ::8], 70, axis=(0, 1)).tolist()
    below, beside = (TILE_PX + -side % TILE_PX for side in rgb.shape[:2])
    return cv2.copyMakeBorder(rgb, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=glass)


def _paved(pattern: Array, box: Box) -> Array:
    rows, columns = np.arange(box.top, box.bottom) % pattern.shape[0], np.arange(box.left, box.right) % pattern.shape[1]
    return np.ascontiguousarray(pattern[np.ix_(rows, columns)])


def _encoded_tiles(pattern: Array, level: Box, encode: Encoder) -> Iterator[bytes]:
    @cache
    def tile_at(left: int, top: int) -> bytes:
        return bytes(encode(_paved(pattern, Box(left, top, left + TILE_PX, top + TILE_PX))))

    return (tile_at(tile.left % pattern.shape[1], tile.top % pattern.shape[0]) for tile in level.tiles(TILE_PX))


def _write_tiff(path: Path, rgb: Array, given: Input) -> None:
    compression, encode, factors = TIFF_FORMATS[given.format]
    aperio = {"description": f"Aperio Image Library (paved)|MPP = {given.mpp}"}
    scale = aperio if len(factors) > 1 else {"resolution": (1e4 / given.mpp,) * 2, "resolutionunit": "CENTIMETER"}
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for factor in factors:
            level = given.size.coarser(factor)
            tiff.write(
                _encoded_tiles(shrink(rgb, factor), level, encode),
                shape=(level.height, level.width, 3),
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                compression=compression,
                metadata=None,
                **scale,
            )
            if factor == 1 and scale is aperio:  # The second page of such a file is its thumbnail.
                tiff.write(shrink(rgb, 16), metadata=None, **scale)


def _write_czi(path: Path, rgb: Array, given: Input) -> None:
    with czi.create_czi(str(path), compression_options="zstd0:ExplicitLevel=1") as file:
        for tile in given.size.tiles(CZI_TILE_PX):
            file.write(_paved(rgb[..., ::-1], tile), location=tile[:2])
        file.write_metadata(scale_x=given.mpp * 1e-6, scale_y=given.mpp * 1e-6)


def _write_fields(folder: Path, rgb: Array, count: int) -> None:
    """From the lobe's middle half. Every fiftieth is the same."""
    height, width = rgb.shape[:2]
    corners = np.random.default_rng(SEED).uniform(0.25, 0.75, (50, 2)) * (width - FIELD.width, height - FIELD.height)
    fields = (_paved(rgb, Box(x, y, x + FIELD.width, y + FIELD.height)) for x, y in corners[:count].astype(int))
    photos = [imagecodecs.jpeg8_encode(field, level=92) for field in fields]
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(photos[number % len(photos)])


def made(name: str, tissue: str, work: Path) -> Path:
    """A folder of images, with samples.csv: two groups, of six animals at most."""
    given, folder = INPUTS[name], work / f"{name}-{Path(tissue).stem}"
    if (folder / "samples.csv").exists():
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if given.is_field:
        _write_fields(folder, lobe(tissue, given.mpp), given.count)
    else:
        first = folder / f"0{ {'czi': '.czi', 'flat': '.tif'}.get(given.format, '.svs') }"
        (_write_czi if given.format == "czi" else _write_tiff)(first, lobe(tissue, given.mpp), given)
        for number in range(1, given.count):
            shutil.copy(first, first.with_stem(str(number)))
    # The scales differ a little, or the animals would be too alike to be tested.
    rows = [f"{n},{n % 6},{'ab'[n % 2]},{given.mpp * (1 + n % 6 / 1000)}" for n in range(given.count)]
    (folder / "samples.csv").write_text("\n".join(["image,animal,group,mpp", *rows]))
    return folder

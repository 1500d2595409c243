"""The files that a run writes for each image: regions, pictures and masks."""

from pathlib import Path

import cv2

from acinus.analyses.base import Layer, Measurement
from acinus.images.annotations.geojson import write_geojson
from acinus.parallel import map_in_order
from acinus.study.outcome import Outcome, SavedPicture

MASK_TILE_PX = 1024
JPEG_QUALITY = 85


def save_files(folder: Path, measurement: Measurement, outcome: Outcome, with_masks: bool, threads: int) -> None:
    """Lists them in `outcome`."""

    def new_file(name: str) -> Path:
        outcome.files.append(name)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        return folder / name

    new_file(f"annotations/{outcome.image}.geojson").write_bytes(write_geojson(measurement.regions()))
    for picture in measurement.pictures():
        name = f"overlays/{outcome.image}.{picture.name}.jpg"
        _, jpeg = cv2.imencode(
            ".jpg", cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
        )
        new_file(name).write_bytes(jpeg.tobytes())
        outcome.pictures.append(SavedPicture(name, picture.caption, picture.width_um, picture.legend, picture.wide))
    if with_masks:
        for name, layer in measurement.layers.items():
            _write_layer(new_file(f"masks/{outcome.image}.{name}.tif"), layer, threads)


def _write_layer(path: Path, layer: Layer, threads: int) -> None:
    import tifffile

    tiles = layer.grid.box.tiles(MASK_TILE_PX)
    dtype = layer.read(tiles[0]._replace(right=1, bottom=1)).dtype
    inside = 255 if dtype.kind == "u" else 1  # Viewers show a mask of ones as black.
    tifffile.imwrite(
        path,
        map_in_order(lambda tile: layer.read(tile) * inside, tiles, threads),
        shape=layer.grid.shape,
        dtype=dtype,
        tile=(MASK_TILE_PX, MASK_TILE_PX),
        compression="zlib",
        resolution=(1e4 / layer.grid.mpp,) * 2,
        resolutionunit="CENTIMETER",
    )

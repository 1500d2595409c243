"""Shortcuts in decoding give the pixels of the long way."""

import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image as Pillow

import acinus
from acinus.images.formats.jpeg2000 import decode_halved, without_finest_level
from acinus.images.formats.tiff import TiffSource
from acinus.images.grid import Box, shrink
from acinus.images.image import Image
from acinus.images.opening import open_source
from acinus.images.source import Scale


def as_codestream(rgb, **how):
    stream = io.BytesIO()
    Pillow.fromarray(rgb).save(stream, "JPEG2000", no_jp2=True, **how)
    return stream.getvalue()


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"irreversible": True, "mct": 1, "quality_layers": [20]},
        {"progression": "RLCP", "quality_layers": [40, 10]},
        {"progression": "RPCL", "precinct_size": (64, 64)},
        {"precinct_size": (128, 128)},
    ],
)
def test_jpeg_2000_reduces_as_openjpeg_does(photo, how):
    stream = as_codestream(photo[1][:240, :256], **how)
    reference = Pillow.open(io.BytesIO(stream))
    reference.reduce = 1
    reference.load()
    smaller = without_finest_level(stream)
    np.testing.assert_array_equal(imagecodecs.jpeg2k_decode(smaller), np.asarray(reference))


@pytest.mark.parametrize(
    "how",
    [
        {"quality_layers": [40, 10]},
        {"progression": "CPRL"},
        {"tile_size": (128, 128)},
        {"num_resolutions": 1},
    ],
)
def test_other_jpeg_2000_is_decoded_whole(photo, how):
    stream = as_codestream(photo[1][:240, :256], **how)
    np.testing.assert_array_equal(decode_halved(stream), shrink(imagecodecs.jpeg2k_decode(stream), 2))


def test_a_scanners_jpeg_2000_keeps_its_colours(data):
    source, box = open_source(data / "formats/1065626.svs"), Box(2000, 2000, 3000, 3000)
    half = next(index for index, level in enumerate(source.levels) if level.downsample == (2, 2))
    reduced, averaged = source.read(half, box, False), shrink(source.read(0, box.finer(2), False), 2)
    np.testing.assert_allclose(reduced.mean(axis=(0, 1)), averaged.mean(axis=(0, 1)), atol=0.7)
    np.testing.assert_allclose(reduced.std(axis=(0, 1)), averaged.std(axis=(0, 1)), rtol=0.03)


def test_a_jpeg_2000_slide_gives_the_true_lm(photo, tmp_path):
    scale = {"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(tmp_path / "a.tif", photo[1], tile=(240, 240), compression="jpeg2000", **scale)
    assert len(open_source(tmp_path / "a.tif").levels) == 2
    result = acinus.mli(tmp_path / "a.tif", 0.5)
    assert result.lm_um == pytest.approx(photo[0].truth.lm_um, rel=0.015)
    assert result.air_fraction == pytest.approx(photo[0].truth.air_fraction, abs=0.015)


def test_the_padding_of_tiles_does_not_darken_a_reduced_edge(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.full((97, 129, 3), 200, np.uint8), tile=(64, 64), compression="jpeg")
    image = Image(open_source(tmp_path / "a.tif"), Scale(0.5, 0.5, "test"))
    overview = image.grid(1).coarser(2)
    assert image.read(overview, overview.box).min() > 190


def test_a_flat_file_is_decoded_once(photo, tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", photo[1], tile=(256, 256), compression="zlib")
    twice, read, decoded = acinus.mli(tmp_path / "a.tif", 0.5), TiffSource.read, []
    monkeypatch.setattr("acinus.images.image.WORTH_KEEPING_PX", 0)
    monkeypatch.setattr("acinus.images.decoded_once.TILE_PX", 128)
    monkeypatch.setattr(TiffSource, "read", lambda *given, **more: decoded.append(given[2]) or read(*given, **more))
    assert acinus.mli(tmp_path / "a.tif", 0.5, workers=2).lm_um == pytest.approx(twice.lm_um, rel=0.002)
    assert sum(box.width * box.height for box in decoded) == photo[1][..., 0].size


def test_an_aperio_file_without_a_thumbnail_keeps_its_second_level(photo, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.svs") as slide:
        for factor in (1, 4, 16):
            slide.write(shrink(photo[1], factor), tile=(64, 64), description="Aperio |MPP = 0.5", metadata=None)
    assert [level.downsample[0] for level in open_source(tmp_path / "a.svs").levels] == [1, 4, 16]

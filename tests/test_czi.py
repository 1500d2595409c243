"""CZI files, against Zeiss's own library."""

import struct

import imagecodecs
import numpy as np
import pytest
from pylibCZIrw import czi

import acinus
from acinus.images.grid import Box, shrink
from acinus.images.opening import open_source

RGB_24, BGR_24 = (bytes.fromhex(f"24c3dd6f034efe4bb1853d77768dc90{last}") for last in "dc")


def by_zeiss(path, scene=None):
    with czi.open_czi(str(path)) as file:
        return file.read(scene=scene, background_pixel=czi.Color(1, 1, 1))[..., ::-1]


def by_acinus(path, scene=0, level=0):
    source = open_source(path, scene)
    return source.read(level, source.levels[level].box, grey=False)


def write(path, fields, compression="uncompressed:"):
    with czi.create_czi(str(path), compression_options=compression) as file:
        for corner, rgb in fields:
            file.write(np.ascontiguousarray(rgb[..., ::-1]), location=corner)
        file.write_metadata(scale_x=0.5e-6, scale_y=0.5e-6)


def entries(data, number):
    """Where a block is described: in its own header, and in the file's list."""
    own = [at for at in range(0, len(data), 32) if data[at : at + 14] == b"ZISRAWSUBBLOCK"][number] + 48
    return own, data.index(data[own : own + 32], data.index(b"ZISRAWDIRECTORY"))


@pytest.mark.parametrize(
    "compression", ["uncompressed:", "zstd0:", "zstd1:", "zstd1:ExplicitLevel=1;PreProcess=HiLoByteUnpack"]
)
@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535)])
@pytest.mark.parametrize("channels", [1, 3])
def test_overlapping_fields_and_gaps(tmp_path, compression, dtype, white, channels):
    fields = np.random.default_rng(0).integers(0, white + 1, (3, 40, 50, channels), dtype)
    for name, how in (("a.czi", compression), ("plain.czi", "uncompressed:")):
        write(tmp_path / name, zip([(-30, 7), (10, 12), (-25, 41)], fields, strict=True), how)
    expected = by_zeiss(tmp_path / "plain.czi") / white * 255
    assert np.abs(by_acinus(tmp_path / "a.czi") - expected).max() < 0.51


@pytest.mark.parametrize("unit", [np.uint8(1), np.uint16(257)])
def test_jpeg_xr(photo, tmp_path, unit):
    rgb, path = photo[1][:96, :128] * unit, tmp_path / "a.czi"
    write(path, [((0, 0), rgb)])
    data, stream = bytearray(path.read_bytes()), bytes(imagecodecs.jpegxr_encode(rgb, level=0.9))
    at = data.index(rgb[..., ::-1].tobytes())
    data[at : at + len(stream)] = stream.replace(RGB_24, BGR_24)  # As scanners mark it.
    own, listed = entries(data, 0)
    struct.pack_into("<q", data, own - 8, len(stream))
    for entry in (own, listed):
        struct.pack_into("<i", data, entry + 18, 4)
    path.write_bytes(data)
    assert np.abs(by_acinus(path) - by_zeiss(path) / unit).max() < 0.51
    assert np.abs(by_acinus(path) - rgb / unit).mean() < 3


def with_pyramid(path, rgb, covered_px):
    """Two fields with a gap between them, and a half-size block that is black in the gap."""
    fields = [((100, 60), rgb[:, :480]), ((660, 60), rgb[:, 560:])]
    half = shrink(rgb[:, :covered_px], 2)
    half[:, 240:280] = 0
    write(path, [*fields, ((100, 60), half)])
    data = bytearray(path.read_bytes())
    for entry in entries(data, 2):
        for axis, size in ((b"X", covered_px), (b"Y", len(rgb))):
            struct.pack_into("<i", data, data.index(axis + b"\0\0\0", entry + 32) + 8, size)
    path.write_bytes(data)


def test_a_pyramid_is_used_and_its_gaps_are_glass(photo, tmp_path):
    with_pyramid(tmp_path / "a.czi", photo[1], 1040)
    np.testing.assert_array_equal(by_acinus(tmp_path / "a.czi"), by_zeiss(tmp_path / "a.czi"))
    np.testing.assert_array_equal(
        by_acinus(tmp_path / "a.czi", level=1), shrink(by_zeiss(tmp_path / "a.czi").copy(), 2)
    )
    source, box = open_source(tmp_path / "a.czi"), Box(230, 10, 300, 50)
    np.testing.assert_array_equal(source.read(1, box, False), by_acinus(tmp_path / "a.czi", level=1)[box.slices])


def test_a_pyramid_that_leaves_something_out_is_not_used(photo, tmp_path):
    with_pyramid(tmp_path / "a.czi", photo[1], 900)
    assert len(open_source(tmp_path / "a.czi").levels) == 1


def test_a_czi_gives_the_numbers_of_its_pixels(photo, tmp_path):
    write(tmp_path / "a.czi", [((0, 0), photo[1][:, :600]), ((540, 0), photo[1][:, 540:])], "zstd1:")
    assert dict(acinus.mli(tmp_path / "a.czi")) == pytest.approx(dict(acinus.mli(photo[1], 0.5)))


@pytest.mark.parametrize(("name", "scene"), [("RGB-8bit", 0), *(("S3_1Pos_2Mosaic_T1_Z1_CH1", n) for n in range(3))])
def test_files_from_microscopes(data, name, scene):
    path = data / f"formats/{name}.czi"
    expected, found = by_zeiss(path, scene if "Mosaic" in name else None)[..., 0], by_acinus(path, scene)[..., 0]
    is_gap = expected == np.iinfo(expected.dtype).max
    assert (found[is_gap] == 255).all()
    assert np.corrcoef(expected[~is_gap], found[~is_gap])[0, 1] > 0.999

import io
import json
import math
import struct
import tracemalloc
import zlib
from contextlib import closing

import cv2
import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow
from slides import write_czi, write_dicom

import acinus
from acinus import AcinusError
from acinus.images.files import find_images
from acinus.images.formats import strips
from acinus.images.formats.slide import SlideSource, focal_depths
from acinus.images.grid import Box, Grid
from acinus.images.image import Image
from acinus.images.opening import open_source
from acinus.images.source import ArraySource, Scale, pyramid_level
from acinus.study.calibration import calibrated, given_scales

RGB = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8), (320, 240))
RGB[0, 0] = 255


def pixels(path, scene=0):
    source = open_source(path, scene)
    return source.read(0, source.levels[0].box, grey=False)


def tiff(array, **options):
    return lambda path: tifffile.imwrite(path, array, **options)


PLANES = np.moveaxis(RGB, 2, 0)
SAME_PIXELS = {
    "strips.tif": tiff(RGB, rowsperstrip=7, compression="lzw"),
    "tiles.TIF": tiff(RGB, tile=(64, 48), compression="zlib"),
    "planar.tif": tiff(PLANES, photometric="rgb", planarconfig="separate", tile=(64, 64)),
    "channels.ome.tif": tiff(PLANES, photometric="minisblack", metadata={"axes": "CYX"}),
    "composite.tif": tiff(PLANES, imagej=True, metadata={"axes": "CYX"}),
    "16-bit.tif": tiff(RGB.astype(np.uint16) * 257),
    "12-in-16.tif": tiff(np.round(RGB * (4095 / 255)).astype(np.uint16), tile=(64, 64)),
    "big-endian.tif": tiff(RGB.astype(np.uint16) * 257, byteorder=">", rowsperstrip=100),
    "planar-strips.tif": tiff(PLANES, photometric="rgb", planarconfig="separate"),
    "float.tif": tiff(RGB.astype(np.float32) / 255, photometric="rgb"),
    "alpha.tif": tiff(np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])),
    "stack.tif": tiff(np.stack([RGB * 0, RGB, RGB // 2]), imagej=True, metadata={"axes": "ZYXS"}),
    "é ü.png": lambda path: Pillow.fromarray(RGB).save(path),
    "16-bit.png": lambda path: cv2.imwrite(str(path), RGB[..., ::-1].astype(np.uint16) * 257),
    "webp.jpg": lambda path: Pillow.fromarray(RGB).save(path, "WEBP", lossless=True),
    "plain.bmp": lambda path: Pillow.fromarray(RGB).save(path),
}


@pytest.mark.parametrize("name", SAME_PIXELS)
def test_every_way_of_saving_gives_the_same_pixels(tmp_path, name):
    SAME_PIXELS[name](tmp_path / name)
    np.testing.assert_array_equal(pixels(tmp_path / name), RGB)


@pytest.mark.parametrize("name", ["palette.png", "palette.tif"])
def test_palette_images_show_their_colours(tmp_path, name):
    indexed = Pillow.fromarray(RGB).quantize()
    indexed.save(tmp_path / name)
    np.testing.assert_allclose(pixels(tmp_path / name), np.asarray(indexed.convert("RGB")), atol=1)


def test_unscanned_tiles_are_white(tmp_path):
    tiles = iter([RGB[:64, :64], None])
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(64, 128, 3), dtype="uint8", tile=(64, 64), compression="jpeg")
    assert (pixels(tmp_path / "a.tif")[:, 64:] == 255).all()


KEYENCE = b'<Calibration Type="System.Double">%d</Calibration>' % struct.unpack("<Q", struct.pack("<d", 377.44))
SCALES = [
    *(({"resolution": (dpi, dpi), "resolutionunit": "INCH"}, None) for dpi in (72, 300, 50_800)),
    *(({"resolution": (dpi / 2.54,) * 2, "resolutionunit": "CENTIMETER"}, None) for dpi in (72, 96, 300, 2400)),
    ({"resolution": (45_863, 45_863), "resolutionunit": "CENTIMETER"}, 0.21804),
    *(
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": unit}}, 0.25)
        for unit in ("micron", "um", "\\u00B5m")
    ),
    ({"imagej": True, "resolution": (300, 300), "metadata": {"unit": "inch"}}, None),
    ({"description": "Aperio Image Library|AppMag = 20|MPP = 0,500000", "metadata": None, "tile": (64, 64)}, 0.5),
    ({"ome": True, "metadata": {"PhysicalSizeX": 460, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.46}}, 0.46),
    ({"ome": True, "metadata": {"PhysicalSizeX": 352.78, "PhysicalSizeY": 352.78}}, None),
]


@pytest.mark.parametrize(("options", "mpp"), SCALES)
def test_stated_scale(tmp_path, options, mpp):
    tifffile.imwrite(tmp_path / "a.tif", RGB, **options)
    scale = open_source(tmp_path / "a.tif").scale
    assert scale is None if mpp is None else scale.mean == pytest.approx(mpp, rel=1e-4)


def test_keyence_scale_beats_its_dpi_tag(tmp_path):
    stream = io.BytesIO()
    tifffile.imwrite(stream, RGB, resolution=(96, 96))
    (tmp_path / "a.tif").write_bytes(stream.getvalue() + KEYENCE)
    assert open_source(tmp_path / "a.tif").scale.x == pytest.approx(0.37744)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_photo_has_no_scale(tmp_path, name):
    Pillow.fromarray(RGB).save(tmp_path / name, dpi=(300, 300))
    assert open_source(tmp_path / name).scale is None


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.6])
def test_truncated_files_are_refused(tmp_path, name, kept):
    Pillow.fromarray(RGB).save(tmp_path / name)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(AcinusError, match="truncated"):
        acinus.mli(tmp_path / name, 1.0)


def test_a_file_that_claims_too_much_is_refused_unread(tmp_path):
    Pillow.fromarray(RGB).save(tmp_path / "a.bmp")
    content = bytearray((tmp_path / "a.bmp").read_bytes())
    content[18:26] = struct.pack("<ii", 60_000, 60_000)
    (tmp_path / "a.bmp").write_bytes(content)
    with pytest.raises(AcinusError, match="over the limit"):
        open_source(tmp_path / "a.bmp")


def test_true_downsample_of_a_level():
    assert pyramid_level((5131, 3000), (20_525, 12_002)).downsample == (4, 4)
    assert pyramid_level((1000, 1000), (1945, 1945)).downsample == (1.945, 1.945)


@given(st.floats(0.11, 2), st.floats(0.11, 2), st.integers(1, 25), st.integers(1, 25))
def test_a_pixel_is_where_its_coordinates_say_in_any_box(x_mpp, y_mpp, left, top):
    y, x = (np.mgrid[: int(64 / y_mpp), : int(64 / x_mpp)] + 0.5) * np.array([y_mpp, x_mpp])[:, None, None]
    image = Image(ArraySource(np.dstack([3 * x, 3 * y, 0 * x]).round().astype(np.uint8)), Scale(x_mpp, y_mpp, ""))
    grid, box = image.grid(1.0), Box(left, top, left + 20, top + 20)
    whole = image.read(grid, grid.box)
    np.testing.assert_array_equal(image.read(grid, box), whole[box.slices])
    centres = 3 * (np.arange(10, 50) + 0.5) * grid.mpp
    np.testing.assert_allclose([whole[30, 10:50, 0], whole[10:50, 30, 1]], [centres, centres], atol=1.6)


def test_finding_images(tmp_path):
    skipped = ["._x.tif", "Thumbs.db", "s/Data.jpg", "old/overlays/1.jpg", "old/.acinus/x"]
    for name in ["a/1.tif", "b/1.tif", "B.JPG", "s.mrxs", *skipped]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [file.name for file in find_images([tmp_path])] == ["B.JPG", "a/1.tif", "b/1.tif", "s.mrxs"]
    twice = [tmp_path / "a", tmp_path / "b", tmp_path / "a/1.tif"]
    assert [file.name for file in find_images(twice)] == ["a/1.tif", "b/1.tif"]


def test_each_scene_is_an_image(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for name, array in (("left", RGB), ("right", RGB[:100]), ("label", RGB[:50])):
            writer.write(array, metadata={"Name": name})
    files = find_images([tmp_path])
    assert [(file.name, len(pixels(file.path, file.scene))) for file in files] == [
        ("a.ome.tif#1", 240),
        ("a.ome.tif#2", 100),
    ]


def test_real_files_give_their_true_scale(data, cli):
    status, printed = cli("info", data / "formats", "--json")
    found = {entry["image"]: entry for entry in json.loads(printed)}
    true = {
        "CMU-1-Small-Region.svs": 0.499, "1065626.svs": 0.5026, "test3-TRITC 2 (560).ndpi": 0.228175,
        "OS-1-detail.ome.tif": 0.2271, "RGB-8bit.czi": 1.083333, "S3_1Pos_2Mosaic_T1_Z1_CH1.czi#3": 1.6,
        "cells.tif": 0.25, "sm_image.dcm": 0.499, "keyence_Image_XY01_00001_CH1.tif": 7.548836,
        "olympus_SIS.tif": 0.000023928, "Fluorescence_RGB.czi": None, "xy_rgb__cells.tif": None,
        "optical_Zeiss_AxioVision_RGB.tif": None, "boxes.tiff": None,
    }  # fmt: skip
    assert {name: found[name]["mpp"] for name in true} == {
        n: mpp and pytest.approx(mpp, rel=1e-4) for n, mpp in true.items()
    }
    assert [name for name, entry in found.items() if entry["error"]] == ["vsi-ets-test-jpg2k.vsi"]
    assert status == 1


@pytest.mark.parametrize(
    ("name", "mean"), [("OS-1-detail.ome.tif", (145.5, 124.4, 180.3)), ("Fluorescence_RGB.czi", (61.1, 47.0, 10.0))]
)
def test_real_files_have_their_true_colours(data, name, mean):
    assert pixels(data / "formats" / name)[:1000, :1000].mean(axis=(0, 1)) == pytest.approx(mean, abs=0.1)


@pytest.mark.parametrize(
    ("name", "corner", "levels"), [("CMU-1-Small-Region.svs", (900, 900), 1.5), ("1065626.svs", (8000, 7000), 2.5)]
)
def test_both_slide_readers_match_openslide(data, name, corner, levels):
    """JPEG 2000 is halved by its own wavelet, which is near the mean of four pixels but not equal to it."""
    path = data / "formats" / name
    expected = np.asarray(openslide.OpenSlide(path).read_region(corner, 0, (800, 800)).convert("L").reduce(2), float)
    for source in (open_source(path), SlideSource(path)):
        image = Image(source, source.scale)
        box = Box(*corner, corner[0] + 800, corner[1] + 800).coarser(2)
        assert np.abs(image.read(image.grid(1.0), box, grey=True) - expected).mean() < levels


def test_photos_are_used_as_stored_whatever_their_rotation_or_profile(tmp_path):
    exif = Pillow.Exif()
    exif[0x0112] = 6
    profile = imagecodecs.cms_profile("rgb", whitepoint=(0.31, 0.33, 1), primaries=(0.3, 0.6, 0.15, 0.06, 0.64, 0.33))
    for suffix in (".jpg", ".png", ".tif"):
        Pillow.fromarray(RGB).save(tmp_path / f"plain{suffix}")
        Pillow.fromarray(RGB).save(tmp_path / f"tagged{suffix}", exif=exif, icc_profile=profile)
        np.testing.assert_array_equal(pixels(tmp_path / f"tagged{suffix}"), pixels(tmp_path / f"plain{suffix}"))


def test_ycbcr_tiles_that_are_tagged_rgb_keep_their_colours(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB, tile=(64, 64), compression="jpeg")
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages[0].tags["PhotometricInterpretation"].overwrite(2)
    assert np.abs(pixels(tmp_path / "a.tif") - RGB.astype(float)).mean() < 3


def test_other_colour_models_are_refused(tmp_path):
    Pillow.fromarray(RGB).convert("YCbCr").save(tmp_path / "a.tif")
    with pytest.raises(AcinusError, match="Save it as RGB"):
        open_source(tmp_path / "a.tif")


def test_a_preview_on_the_first_page_is_passed_over(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(RGB[::7, ::7], subfiletype=1, metadata=None)
        writer.write(RGB, metadata=None)
    np.testing.assert_array_equal(pixels(tmp_path / "a.tif"), RGB)


@pytest.mark.parametrize("white", [255, 4095, 65535])
def test_czi_scenes_have_their_colours_and_white_gaps(tmp_path, white):
    stored = np.round(RGB * (white / 255)).astype(np.min_scalar_type(white))
    write_czi(tmp_path / "a.czi", [(0, -50, 7, stored), (0, 350, 7, stored), (1, 2000, 900, stored[:100])], mpp=0.44)
    first, second = find_images([tmp_path])
    gap = np.full((240, 80, 3), 255, np.uint8)
    np.testing.assert_array_equal(pixels(first.path, first.scene), np.hstack([RGB, gap, RGB]))
    np.testing.assert_array_equal(pixels(second.path, second.scene), RGB[:100])
    assert open_source(first.path).scale.mean == pytest.approx(0.44)


def test_a_stack_is_flagged_with_its_plane(tmp_path):
    SAME_PIXELS["stack.tif"](tmp_path / "a.tif")
    _, flags = calibrated(open_source(tmp_path / "a.tif"), given_scales(None, 1.0))
    assert [flag.message for flag in flags] == ["Only plane 2 of 3 was measured."]


def test_hamamatsu_focal_planes_are_counted(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for lens, depth in ((20, -1200), (20, 0), (5, 0), (20, 1200), (-1, 77)):  # The last is the slide's photo.
            writer.write(RGB[:8, :8], extratags=[(65421, "f", 1, lens), (65424, "i", 1, depth)])
    assert focal_depths(tmp_path / "a.tif") == [-1200, 0, 1200]


def test_a_sensor_pitch_is_refused_with_its_source(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB, resolution=(1550, 1550), resolutionunit="CENTIMETER")
    with pytest.raises(AcinusError, match=r"6\.452 µm a pixel, from TIFF resolution tags, is too coarse"):
        acinus.mli(tmp_path / "a.tif")


def test_olympus_scale_on_the_second_page(tmp_path):
    path = tmp_path / "a.tif"
    with tifffile.TiffWriter(path) as writer:
        writer.write(RGB, resolution=(200, 200), metadata=None)
        writer.write(RGB[..., 0], extratags=[(33560, "B", 200, bytes(200))], metadata=None)
    with tifffile.TiffFile(path) as file, path.open("r+b") as raw:
        at = file.pages[1].tags[33560].valueoffset
        raw.seek(at)
        raw.write(struct.pack("<4s54xHhhI10xhdd", b"SIS0", 1, 1, 1, at + 68, -9, 345, 345))
    assert open_source(path).scale[:2] == pytest.approx((0.345, 0.345))


@given(st.floats(0.05, 15), st.sampled_from(".,"), st.binary(max_size=12).map(lambda raw: raw.replace(b"\0", b"")))
def test_a_stated_scale_comes_back(tmp_path_factory, mpp, mark, title):
    path = tmp_path_factory.mktemp("scale") / "a.tif"
    for options in (
        {"description": b"Aperio|Title = " + title + f"|MPP = {mpp:.6f}".replace(".", mark).encode(), "metadata": None},
        {"ome": True, "metadata": {"PhysicalSizeX": mpp / 1000, "PhysicalSizeXUnit": "mm"}},
        {"imagej": True, "resolution": (1 / mpp, 1 / mpp), "metadata": {"unit": "micron"}},
    ):
        tifffile.imwrite(path, RGB[:16, :16], **options)
        with closing(open_source(path)) as source:
            assert source.scale[:2] == pytest.approx((mpp, mpp), rel=1e-4)


@pytest.fixture(scope="module")
def with_headers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("headers")
    write_czi(folder / "a.czi", [(0, 0, 0, RGB[:2, :2]), (1, 9, 9, RGB[:2, :2])])
    write_dicom(folder / "a.dcm", RGB[:2, :2], "1.2.3")
    tifffile.imwrite(folder / "a.ome.tif", RGB[:2, :2], metadata={"PhysicalSizeX": 0.5})
    return list(folder.iterdir())


@given(st.floats(0, 1), st.binary(min_size=1, max_size=8))
def test_damaged_headers_never_stop_the_listing(tmp_path_factory, with_headers, place, patch):
    folder = tmp_path_factory.mktemp("damaged")
    for path in with_headers:
        content = path.read_bytes()
        at = int(place * len(content))
        (folder / path.name).write_bytes(content[:at] + patch + content[at + len(patch) :])
    assert {file.path for file in find_images([folder])} == set(folder.iterdir())


def test_opening_decodes_no_pixels(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", RGB.astype(np.uint16), compression="zlib", resolution=(2e4, 2e4), resolutionunit=3
    )
    content = (tmp_path / "a.tif").read_bytes()
    (tmp_path / "a.tif").write_bytes(content[:-500] + bytes(500))
    source = open_source(tmp_path / "a.tif")
    with pytest.raises(AcinusError, match="damaged"):
        Image(source, source.scale).read(Grid(0.5, 320, 240, (1, 1)), Box(0, 0, 320, 240))


@pytest.mark.parametrize("layout", [{"tile": (512, 512)}, {"rowsperstrip": 16}])
def test_one_level_of_100_000_pixels_square_is_streamed(tmp_path, layout):
    side, (rows, columns) = 100_000, layout.get("tile", (16, 100_000))
    # Every tile or strip is stored as the same bytes: a grey ramp that repeats every 256 pixels.
    chunk = zlib.compress(np.broadcast_to(np.arange(columns).astype(np.uint8), (rows, columns)).tobytes())
    chunks = [chunk] + [b"0"] * (math.ceil(side / rows) * math.ceil(side / columns) - 1)
    tifffile.imwrite(tmp_path / "a.tif", iter(chunks), shape=(side, side), dtype="uint8", compression="zlib", **layout)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        tags = [tag for tag in file.pages[0].tags if tag.name.endswith(("Offsets", "ByteCounts"))]
        for tag in tags:
            tag.overwrite([tag.value[0]] * len(chunks))
    image = Image(open_source(tmp_path / "a.tif"), Scale(0.25, 0.25, "test"))
    tracemalloc.start()
    tiles = [image.read(image.grid(2.0), box, grey=True) for box in Box(0, 12_400, 12_500, 12_500).tiles(512)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(np.hstack(tiles)[50], (np.arange(12_500) * 8 + 3.5) % 256, atol=1.5)
    assert peak < 100e6


def test_each_strip_is_decoded_once_for_a_pass_over_the_tiles(monkeypatch):
    monkeypatch.setattr(strips, "KEPT_BYTES", RGB.nbytes // 2)
    decoded = []
    cache = strips.StripCache((320, 240), 8, lambda box: decoded.append(box.top) or RGB[box.slices])
    for tile in Box(0, 0, 320, 240).tiles(32):
        np.testing.assert_array_equal(cache.read(tile, 1, grey=False), RGB[tile.slices])
    assert decoded == [0, 64, 128, 192]

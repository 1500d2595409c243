"""Which files are images, and which belong together."""

import subprocess
import sys

import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image as Pillow
from slides import write_czi, write_dicom

from acinus import AcinusError
from acinus.images.files import find_images, parts_of
from acinus.images.opening import open_source

RGB = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


def names(*inputs):
    return [file.name for file in find_images(inputs)]


@pytest.mark.parametrize("suffix", [".dcm", "", ".4711"])
def test_a_dicom_slide_is_one_image_and_two_series_are_two(tmp_path, suffix):
    for series, rgb in (("1", RGB), ("2", 255 - RGB)):
        write_dicom(tmp_path / f"{series}a{suffix}", RGB[:9, :9], f"1.2.{series}", flavour="LABEL")
        write_dicom(tmp_path / f"{series}b{suffix}", rgb[::2, ::2], f"1.2.{series}", mpp=(1, 0.5))
        write_dicom(tmp_path / f"{series}c{suffix}", rgb, f"1.2.{series}", mpp=(0.5, 0.25))
        write_dicom(tmp_path / f"{series}d{suffix}", RGB[:8, :8], f"1.2.{series}", flavour="THUMBNAIL")
    (tmp_path / "README").write_text("Scanned on Monday")
    files = find_images([tmp_path])
    assert [file.name for file in files] == [f"1c{suffix}", f"2c{suffix}"]
    assert names(*tmp_path.glob("1*")) == [f"1c{suffix}"]
    assert [path.name for path in parts_of(files[1])] == [f"2{part}{suffix}" for part in "cabd"]
    for path in (files[1].path, tmp_path / f"2b{suffix}"):
        source = open_source(path)
        np.testing.assert_array_equal(source.read(0, source.levels[0].box, grey=False), 255 - RGB)
        assert source.scale[:2] == pytest.approx((0.5, 0.25))


def test_dicom_that_is_no_slide_says_so(tmp_path):
    for number in range(3):
        write_dicom(tmp_path / f"ct/{number}.dcm", RGB, "1.2.3", kind=pydicom.uid.CTImageStorage, implicit=True)
    write_dicom(tmp_path / "label/1.dcm", RGB, "1.2.4", flavour="LABEL")
    ct, label = find_images([tmp_path])
    with pytest.raises(AcinusError, match="not a whole-slide image"):
        open_source(ct.path)
    with pytest.raises(AcinusError, match="only the label"):
        open_source(label.path)


def test_side_files_are_parts_and_not_images(tmp_path):
    (tmp_path / "m").mkdir()
    for name in ("m.mrxs", "m/Slidedat.ini", "m/Data0000.dat", "v.jpg", "v(1,0).jpg", "v_map.jpg", "v.opt", "w.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "v.vms").write_bytes(
        b"[Virtual Microscope Specimen]\r\nImageFile=v.jpg\r\nImageFile(1,0)=v(1,0).jpg\r\nMapFile=v_map.jpg\r\n"
        b"OptimisationFile=v.opt\r\nMacroImage=lost.jpg\r\n"
    )
    parts = {file.name: [path.name for path in parts_of(file)] for file in find_images([tmp_path])}
    assert parts == {
        "m.mrxs": ["m.mrxs", "Data0000.dat", "Slidedat.ini"],
        "v.vms": ["v.vms", "v(1,0).jpg", "v.jpg", "v.opt", "v_map.jpg"],
        "w.jpg": ["w.jpg"],
    }


def test_an_mrxs_preview_is_not_measured_in_place_of_its_slide(tmp_path):
    Pillow.fromarray(RGB).save(tmp_path / "m.mrxs", "JPEG")
    with pytest.raises(AcinusError, match="Copy the whole folder m next"):
        open_source(tmp_path / "m.mrxs")


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("a.VSI", b"", "Olympus VSI"),
        ("a.tif", b"\xda\xce\xbe\x0a", "Nikon ND2"),
        ("a.jpg", b"\0\0\0\x18ftypheic", "HEIC"),
        ("a.isyntax", b"", "Philips iSyntax"),
    ],
)
def test_other_formats_are_refused_by_name(tmp_path, name, content, format):
    (tmp_path / name).write_bytes(content + bytes(100))
    with pytest.raises(AcinusError, match=f"does not read {format} files. .*TIFF"):
        open_source(find_images([tmp_path])[0].path)


def test_listing_loads_no_native_decoder(tmp_path):
    write_czi(tmp_path / "a.czi", [(0, 0, 0, RGB), (1, 100, 0, RGB)])
    (tmp_path / "cut.czi").write_bytes((tmp_path / "a.czi").read_bytes()[:600])
    write_dicom(tmp_path / "b.dcm", RGB, "1.2.3")
    tifffile.imwrite(tmp_path / "c.tif", RGB.astype(np.uint16), compression="lzw")
    script = (
        "import sys, pathlib; from acinus.images.files import find_images;"
        "print(*(file.name for file in find_images([pathlib.Path(sys.argv[1])])),"
        "*{'openslide', 'pylibCZIrw', 'imagecodecs._imcd'} & sys.modules.keys())"
    )
    listed = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert listed.stdout.split() == ["a.czi#1", "a.czi#2", "b.dcm", "c.tif", "cut.czi"]


def test_each_image_of_an_ome_set_counts_once(tmp_path):
    images = "".join(
        f'<Image ID="Image:{n}"><Pixels ID="Pixels:{n}" DimensionOrder="XYCZT" Type="uint8" SizeX="64" SizeY="48" '
        f'SizeC="1" SizeZ="1" SizeT="1" PhysicalSizeX="{n + 1}"><Channel ID="Channel:{n}" SamplesPerPixel="1"/>'
        f'<TiffData IFD="0" PlaneCount="1"><UUID FileName="{n}.ome.tif">urn:uuid:{n}</UUID></TiffData></Pixels></Image>'
        for n in range(2)
    )
    for n in range(2):
        xml = f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{n}">{images}</OME>'
        tifffile.imwrite(tmp_path / f"{n}.ome.tif", RGB[..., n], description=xml, metadata=None)
    assert names(tmp_path) == ["0.ome.tif", "1.ome.tif"]
    source = open_source(tmp_path / "1.ome.tif")
    np.testing.assert_array_equal(source.read(0, source.levels[0].box, grey=True), RGB[..., 1])
    assert source.scale.x == 2

"""Small files that claim too much are refused quickly, by a process that has little memory."""

import json
import os
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import tifffile
import xlsxwriter
from PIL import Image as Pillow
from slides import write_czi, write_dicom
from spreadsheets import text_cell, write_ods

pytest.importorskip("resource")

PROBE = """
import contextlib, json, pathlib, resource, sys, time
from acinus.errors import AcinusError
from acinus.images.annotations.reading import READERS
from acinus.images.annotations.reading import drawn_classes
from acinus.images.files import find_images
from acinus.images.opening import open_source
from acinus.study.sheets import read_sheet

with contextlib.suppress(ValueError):  # macOS has no such cap.
    resource.setrlimit(resource.RLIMIT_AS, (1_500_000_000, 1_500_000_000))
for path in pathlib.Path(sys.argv[1]).iterdir():
    start = time.process_time()
    try:
        if path.suffix in (".csv", ".xlsx", ".ods"):
            read_sheet(path, ["image"])
        elif path.suffix in READERS:
            drawn_classes(path)
        else:
            open_source(find_images([path])[0].path)
    except AcinusError as error:
        print(json.dumps([path.name, [str(error), time.process_time() - start]]), flush=True)
"""
RGB = np.zeros((32, 48, 3), np.uint8)
ENTITIES = (
    '<!DOCTYPE a [<!ENTITY e0 "lung">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9)) + "]>"
)


def tiff_of(side, **options):
    def write(path):
        tifffile.imwrite(path, RGB, **options)
        with tifffile.TiffFile(path, mode="r+") as tiff:
            for name in {"ImageWidth", "ImageLength", "RowsPerStrip"} & {tag.name for tag in tiff.pages[0].tags}:
                tiff.pages[0].tags[name].overwrite(side, dtype=4)

    return write


def jpeg(path):
    Pillow.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes().replace(struct.pack(">HH", 32, 48), struct.pack(">HH", 65_000, 65_000)))


def czi(path):
    write_czi(path, [(0, 0, 0, RGB)])
    content = path.read_bytes()
    for side in RGB.shape[:2]:
        content = content.replace(struct.pack("<ifi", side, 0, side), struct.pack("<ifi", 90_000, 0, 90_000))
    path.write_bytes(content)


def workbook(*cells):
    def write(path):
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for row, column, text in ((0, 0, "image"), *cells):
                sheet.write(row, column, text)

    return write


def zip_bomb(member):
    def write(path):
        with (
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped,
            zipped.open(member, "w") as file,
        ):
            for _ in range(201):
                file.write(bytes(10**6))

    return write


def entities_in_workbook(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.xml", ENTITIES + "<a>&e9;</a>")


def outline(points):
    return lambda path: path.write_text(json.dumps({"type": "Polygon", "coordinates": [points()]}))


def text(make):
    return lambda path: path.write_text(make())


REPEATED = text_cell("image").replace(">", ' table:number-columns-repeated="1000">', 1)
REPEATED_ROW = f'<table:table-row table:number-rows-repeated="400000">{REPEATED}</table:table-row>'
CLAIMS = {
    "tiles.tif": (tiff_of(4_000_000, tile=(16, 16), metadata=None), "over the limit"),
    "strip.tif": (tiff_of(90_000, compression="zlib", metadata=None), "over the limit"),
    "raw.tif": (tiff_of(90_000, metadata=None), "truncated"),
    "photo.jpg": (jpeg, "over the limit"),
    "block.czi": (czi, "over the limit"),
    "slide.dcm": (
        lambda path: write_dicom(path, RGB, "1.2", TotalPixelMatrixColumns=900_000, TotalPixelMatrixRows=900_000),
        "over the limit",
    ),
    "rows.csv": (text(lambda: "image\n" + "a\n" * 2_000_000), "500,000 rows"),
    "cells.csv": (text(lambda: "image" + "," * 11_000_000), "10,000,000 cells"),
    "wide.csv": (text(lambda: "image," + ",".join(map(str, range(16_000))) + "\na" * 400_000), "10,000,000 cells"),
    "corner.xlsx": (workbook((1_048_575, 16_383, "x")), "500,000 rows"),
    "range.xlsx": (workbook((400_000, 16_383, "x")), "10,000,000 cells"),
    "strings.xlsx": (workbook(*((row, 0, "x" * 32_000) for row in range(1, 7000))), "200 MB"),
    "bomb.xlsx": (zip_bomb("xl/sharedStrings.xml"), "200 MB"),
    "entities.xlsx": (entities_in_workbook, "entities"),
    "repeats.ods": (
        lambda path: write_ods(path, REPEATED_ROW),
        "10,000,000 cells",
    ),
    "vertices.geojson": (outline(lambda: [[0, 0]] * 2_000_001), "2,000,000 vertices"),
    "tangle.geojson": (outline(lambda: np.random.default_rng(0).integers(0, 9999, (50_000, 2)).tolist()), "tangle"),
    "deep.geojson": (text(lambda: "[" * 100_000), "cannot be read"),
    "vertices.xml": (text(lambda: "<Annotations>" + "<V/>" * 2_000_001), "2,000,000 vertices"),
    "entities.ndpa": (text(lambda: ENTITIES + "<annotations>&e9;</annotations>"), "Entities"),
    "bomb.zip": (zip_bomb("a.roi"), "200 MB"),
}  # fmt: skip


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims")
    for name, (write, _) in CLAIMS.items():
        write(folder / name)
    # Each thread of the maths library reserves address space.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    probe = subprocess.run([sys.executable, "-c", PROBE, folder], capture_output=True, env=environment, timeout=120)
    assert probe.returncode == 0, probe.stderr.decode()
    return dict(map(json.loads, probe.stdout.splitlines()))


@pytest.mark.parametrize("name", CLAIMS)
def test_a_file_that_claims_too_much_is_refused_within_seconds(refusals, name):
    message, seconds = refusals[name]
    assert CLAIMS[name][1] in message
    assert seconds < 10

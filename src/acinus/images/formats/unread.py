"""Formats that Acinus does not read, and how to convert them."""

import re
from pathlib import Path
from typing import NamedTuple

from acinus.errors import AcinusError

WITH_QUPATH = "Export the image as OME-TIFF, for example with QuPath (File > Export images)."
WITH_VENDOR = "Export the image as TIFF or SVS with the software that came with the scanner."
AS_TIFF = "Save the image as TIFF, at its full size."


class Unread(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    fix: str
    start: bytes = b""  # A pattern for the first bytes, since files get renamed.


MICROSCOPE_FORMATS = (
    Unread("Olympus VSI", (".vsi",), WITH_QUPATH),  # It starts just like the TIFFs that Olympus cameras save.
    Unread("Olympus OIR", (".oir",), WITH_QUPATH, rb"OLYMPUSRAWFORMAT"),
    Unread("Olympus FluoView", (".oib", ".oif"), WITH_QUPATH),
    Unread("Leica LIF", (".lif", ".lof"), WITH_QUPATH, rb"\x70\x00\x00\x00....\x2a"),
    Unread("Nikon ND2", (".nd2",), WITH_QUPATH, rb"\xda\xce\xbe\x0a"),
    Unread("Zeiss ZVI", (".zvi",), WITH_QUPATH),
    Unread("Zeiss LSM", (".lsm",), WITH_QUPATH),
    Unread("Imaris", (".ims",), WITH_QUPATH),
    Unread("Akoya QPTIFF", (".qptiff",), WITH_QUPATH),
    Unread("OME-Zarr", (".zarr",), WITH_QUPATH),
    Unread("Philips iSyntax", (".isyntax", ".i2syntax"), WITH_VENDOR, rb'<DataObject ObjectType="DPUfsImport"'),
    Unread("KFBio", (".kfb",), WITH_VENDOR, rb"\xf1\x01\xee\xeeKFB"),
    Unread("Motic", (".mdsx",), WITH_VENDOR),
    Unread("Sqray SDPC", (".sdpc",), WITH_VENDOR),
    Unread("HEIC", (".heic", ".heif"), AS_TIFF, rb"....ftyp(heic|heix)"),
    Unread("JPEG XL", (".jxl",), AS_TIFF, rb"\xff\x0a|\x00\x00\x00\x0cJXL "),
)
# These often lie beside a study's images, so they are refused only when asked for.
OTHER_FORMATS = (
    Unread("PDF", (".pdf",), AS_TIFF, rb"%PDF-"),
    Unread("Photoshop", (".psd", ".psb"), AS_TIFF, rb"8BPS"),
    Unread("camera raw", (".cr2", ".cr3", ".nef", ".arw", ".orf", ".dng"), AS_TIFF, rb"II\*\x00....CR\x02"),
)
NOT_READ = {suffix for unread in MICROSCOPE_FORMATS for suffix in unread.suffixes}


def refuse_unread(path: Path, start: bytes) -> None:
    for unread in (*MICROSCOPE_FORMATS, *OTHER_FORMATS):
        if path.suffix.lower() in unread.suffixes or (unread.start and re.match(unread.start, start, re.DOTALL)):
            raise AcinusError(f"Acinus does not read {unread.name} files. {unread.fix}")

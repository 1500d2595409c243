"""The pixel size that a TIFF file states, in each vendor's way."""

import math
import re
import struct
from collections.abc import Callable

from defusedxml import ElementTree
from tifffile import RESUNIT, TiffFile, TiffPage

from acinus.images.source import COARSEST_STATED_UM, Scale

MICROMETRES_IN = {
    "nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "\\u00b5m": 1.0, "micron": 1.0, "microns": 1.0, "mm": 1e3,
    "cm": 1e4, "m": 1e6,
}  # fmt: skip
PRINT_DPI = (1600, 2000, 2400, 3000, 3200, 4000, 4800, 6400, 9600)
OLYMPUS_TAG = 33560
KEYENCE_TRAILER_BYTES = 65536

Pair = tuple[float, float] | None


def stated_scale(tiff: TiffFile, page: TiffPage, scene: int) -> Scale | None:
    readers: dict[str, Callable[[], Pair]] = {
        "Aperio metadata": lambda: _aperio(page),
        "OME metadata": lambda: _ome(tiff.ome_metadata, scene),
        "ImageJ calibration": lambda: _imagej(tiff, page),
        "Olympus metadata": lambda: _olympus(tiff, page),
        "Keyence metadata": lambda: _keyence(tiff),
        "TIFF resolution tags": lambda: _tags(page),
    }
    for origin, read in readers.items():
        try:
            size = read()
        except (ValueError, IndexError, ElementTree.ParseError):  # Only the scale is lost, and --mpp can give it.
            return None
        if size and all(0 < side < math.inf for side in size):
            return Scale(*size, origin)
    return None


def _aperio(page: TiffPage) -> Pair:
    # A description in another script's encoding stays bytes, and then the page claims to have none.
    description = str(page.tags.valueof("ImageDescription"))
    found = re.search(r"\|\s*MPP\s*=\s*([0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]+)?)", description)
    if not found:
        return None
    size = float(found[1].replace(",", "."))
    return (size, size) if size < COARSEST_STATED_UM else None


def _ome(xml: str | None, scene: int) -> Pair:
    if not xml:
        return None
    pixels = ElementTree.fromstring(xml).findall(".//{*}Pixels")[scene].attrib
    x, y = (
        float(pixels.get(f"PhysicalSize{axis}", "0").replace(",", "."))
        * MICROMETRES_IN.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
        for axis in "XY"
    )
    # Converters copy a dpi tag into these fields.
    return (x, y or x) if x < COARSEST_STATED_UM else None


def _imagej(tiff: TiffFile, page: TiffPage) -> Pair:
    unit = str((tiff.imagej_metadata or {}).get("unit", "")).lower()
    if unit not in MICROMETRES_IN or unit == "cm":  # ImageJ writes a dpi tag as inches or centimetres.
        return None
    return _per_pixel(page, MICROMETRES_IN[unit])


def _olympus(tiff: TiffFile, measured: TiffPage) -> Pair:
    for page in (frame.aspage() for frame in tiff.pages[:2]):
        facts = page.tags.valueof(OLYMPUS_TAG) if page.imagewidth == measured.imagewidth else None
        # An uncalibrated image states one metre.
        if isinstance(facts, dict) and 0 < facts.get("pixelsizex", 0) < 1e-3:
            return facts["pixelsizex"] * 1e6, facts["pixelsizey"] * 1e6
    return None


def _keyence(tiff: TiffFile) -> Pair:
    """Nanometres, as the bits of a double printed as an integer, in XML at the end of the file."""
    tiff.filehandle.seek(max(0, tiff.filehandle.size - KEYENCE_TRAILER_BYTES))
    found = re.search(rb'<Calibration Type="System.Double">(\d{1,19})<', tiff.filehandle.read())
    if not found:
        return None
    size = struct.unpack("<d", struct.pack("<Q", int(found[1])))[0] / 1000
    return size, size


def _tags(page: TiffPage) -> Pair:
    """Only metric tags count. Pixels per inch describe paper."""
    metric: dict[int, float] = {RESUNIT.CENTIMETER: 1e4, RESUNIT.MILLIMETER: 1e3, RESUNIT.MICROMETER: 1.0}
    size = _per_pixel(page, metric.get(page.resolutionunit, 0))
    if not size or not 0 < max(size) < COARSEST_STATED_UM:
        return None
    return None if any(math.isclose(size[0], 25400 / dpi, rel_tol=1e-3) for dpi in PRINT_DPI) else size


def _per_pixel(page: TiffPage, unit_um: float) -> Pair:
    if "XResolution" not in page.tags:
        return None
    x, y = page.resolution
    return (unit_um / x, unit_um / y) if x > 0 and y > 0 else None

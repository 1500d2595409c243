"""Choosing the reader for a file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from acinus.errors import AcinusError
from acinus.images.formats import dicom
from acinus.images.formats.side_files import side_files
from acinus.images.formats.unread import refuse_unread
from acinus.images.source import MAX_PIXELS, Source, check_size
from acinus.watchdog import READ_TIMER

CZI_SIGNATURE = b"ZISR"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# OpenSlide's names for plain TIFF pyramids, which the TIFF reader decodes several times faster.
PLAIN_TIFF_VENDORS = (None, "aperio", "generic-tiff")


# What tifffile logs about a damaged file reaches the user as an error instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)


def open_source(path: Path, scene: int = 0) -> Source:
    refuse_unread(path, b"")
    with decoder_errors():
        source = _reader_for(path, scene)
    try:
        check_size(source.levels[0].width, source.levels[0].height, MAX_PIXELS)
    except AcinusError:
        source.close()
        raise
    return source


def _reader_for(path: Path, scene: int) -> Source:
    """By content, since files get renamed. Each library is imported only when a file needs it."""
    start = start_of(path)
    refuse_unread(path, start)
    if start.startswith(CZI_SIGNATURE):
        from acinus.images.formats.czi import CziSource

        return CziSource(path, scene)
    is_tiff = start.startswith(TIFF_SIGNATURES)
    _check_parts(path, is_tiff)
    if is_tiff or path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        from acinus.images.formats.slide import SlideSource, vendor_of

        if vendor_of(path) not in PLAIN_TIFF_VENDORS:
            return SlideSource(path)
    if is_tiff:
        from acinus.images.formats.tiff import TiffSource

        return TiffSource(path, scene)
    from acinus.images.formats.photo import PhotoSource

    return PhotoSource(path)


def _check_parts(path: Path, is_tiff: bool) -> None:
    # An MRXS index is itself a small JPEG of the slide, which must not be measured in its place.
    if path.suffix.lower() == ".mrxs" and not any(side.name == "Slidedat.ini" for side in side_files(path)):
        raise AcinusError(f"The slide's pixels are missing. Copy the whole folder {path.stem} next to {path.name}.")
    header = None if is_tiff else dicom.read_header(path)
    if header and header.kind and header.kind != dicom.SLIDE_CLASS:
        raise AcinusError(
            "This DICOM file is not a whole-slide image. If it is a microscope photo, export it as TIFF, "
            "for example with Fiji."
        )
    parts = dicom.series_files(path).values() if header else []
    for part in parts:  # OpenSlide sets aside memory for every tile that a level claims.
        check_size(part.width, part.height, MAX_PIXELS)
    if header and not any(part.width for part in parts):
        raise AcinusError(
            "This DICOM file is truncated, or only the label or thumbnail of a slide. "
            "Copy all of the slide's files into one folder."
        )


@contextmanager
def decoder_errors() -> Iterator[None]:
    """Decoders fail in many ways on a damaged file. To the user they all mean the same."""
    try:
        with READ_TIMER.watching():
            yield
    except (AcinusError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise AcinusError(f"The file cannot be opened: {error.strerror}.") from error
    except Exception as error:
        raise AcinusError(
            f"The file is truncated, damaged or not an image ({error}). Copy or export it again."
        ) from error

"""DICOM headers: just enough to tell which files make up one slide. OpenSlide reads the pixels."""

import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

PREAMBLE_BYTES = 128
SLIDE_CLASS = "1.2.840.10008.5.1.4.1.1.77.1.6"
INDEX_CLASS = "1.2.840.10008.1.3.10"  # A DICOMDIR lists other files, and has no pixels.
LAST_TAG_NEEDED = 0x0048_0007  # The slide's height. A description of every tile may follow.
LARGEST_VALUE_BYTES = 1024


@dataclass(frozen=True)
class Header:
    kind: str  # The UID of the file's class.
    series: str
    width: int  # 0 unless the file is a level of a slide, as opposed to its label or thumbnail.
    height: int


def may_be_dicom(path: Path) -> bool:
    """Archives often name the files by a number or a dotted UID, without an extension."""
    suffix = path.suffix.lower()
    return suffix in ("", ".dcm", ".dicom") or suffix[1:].isdigit()


def read_header(path: Path) -> Header | None:
    """None if the file isn't DICOM. A damaged header is empty."""
    try:
        with path.open("rb") as file:
            is_dicom = file.read(PREAMBLE_BYTES + 4)[PREAMBLE_BYTES:] == b"DICM"
        status = path.stat()
    except OSError:
        return None
    return _parsed(path, (status.st_mtime_ns, status.st_ctime_ns, status.st_size)) if is_dicom else None


@lru_cache(maxsize=10_000)
def _parsed(path: Path, stamp: tuple[int, ...]) -> Header:
    """Each slide of a folder looks at all its files. `stamp` is part of the cache's key."""
    from pydicom.filereader import read_partial

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            values = read_partial(file, lambda tag, *_: tag > LAST_TAG_NEEDED, defer_size=LARGEST_VALUE_BYTES)
            is_level = "VOLUME" in values.get("ImageType", "")
            width, height = (is_level * int(values.get(f"TotalPixelMatrix{side}", 0)) for side in ("Columns", "Rows"))
            kind = values.file_meta.get("MediaStorageSOPClassUID", "")
            return Header(str(kind), str(values.get("SeriesInstanceUID", "")), width, height)
    except Exception:  # Reported when the slide is opened.
        return Header("", "", 0, 0)


def series_files(path: Path) -> dict[Path, Header]:
    """The files beside `path` that are of its series, as OpenSlide gathers them."""
    own = read_header(path)
    if not own or not own.series:
        return {path: own} if own else {}
    beside = {other: read_header(other) for other in sorted(path.parent.iterdir()) if other.is_file()}
    return {other: header for other, header in beside.items() if header and header.series == own.series}

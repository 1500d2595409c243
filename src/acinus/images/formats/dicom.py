"""DICOM headers: just enough to tell which files make up one slide. OpenSlide reads the pixels.

pydicom would add 15 MB to an installation that is near its limit. The tests write their files with it.
"""

import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

PREAMBLE_BYTES = 128
SLIDE_CLASS = "1.2.840.10008.5.1.4.1.1.77.1.6"
INDEX_CLASS = "1.2.840.10008.1.3.10"  # A DICOMDIR lists other files, and has no pixels.
IMPLICIT_SYNTAX = "1.2.840.10008.1.2"
CLASS, SYNTAX, IMAGE_TYPE, SERIES = 0x0002_0002, 0x0002_0010, 0x0008_0008, 0x0020_000E
WIDTH, HEIGHT = 0x0048_0006, 0x0048_0007
SEQUENCE_END, ITEM_END, ITEM_GROUP = 0xFFFE_E0DD, 0xFFFE_E00D, 0xFFFE
UNTIL_END_MARK = 0xFFFF_FFFF
LONG_TYPES = (b"OB", b"OD", b"OF", b"OL", b"OV", b"OW", b"SQ", b"SV", b"UC", b"UN", b"UR", b"UT", b"UV")
MAX_ELEMENTS, MAX_VALUE_BYTES = 100_000, 256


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
    """None if the file isn't DICOM. A damaged header gives what came before the damage."""
    try:
        with path.open("rb") as file:
            if file.read(PREAMBLE_BYTES + 4)[PREAMBLE_BYTES:] != b"DICM":
                return None
            values = _top_level_values(file)
    except OSError:
        return None
    is_level = b"VOLUME" in values.get(IMAGE_TYPE, b"")
    width, height = (int.from_bytes(values.get(tag, b""), "little") if is_level else 0 for tag in (WIDTH, HEIGHT))
    return Header(_uid(values, CLASS), _uid(values, SERIES), width, height)


def series_files(path: Path) -> dict[Path, Header]:
    """The files beside `path` that are of its series, as OpenSlide gathers them."""
    own = read_header(path)
    if not own or not own.series:
        return {path: own} if own else {}
    beside = {other: read_header(other) for other in sorted(path.parent.iterdir()) if other.is_file()}
    return {other: header for other, header in beside.items() if header and header.series == own.series}


def _uid(values: dict[int, bytes], tag: int) -> str:
    return values.get(tag, b"").decode("ascii", "replace").strip("\0 ")


def _top_level_values(file: BinaryIO) -> dict[int, bytes]:
    values: dict[int, bytes] = {}
    # For the file and each open sequence or item: whether its elements state their type.
    typed = [True]
    for _ in range(MAX_ELEMENTS):
        start = file.read(8)
        if len(start) < 8:
            break
        group, element, value_type, length = struct.unpack("<HH2sH", start)
        tag = group << 16 | element
        if len(typed) == 1:
            if tag > HEIGHT:
                break
            typed[0] = group == 2 or _uid(values, SYNTAX) != IMPLICIT_SYNTAX
        if group == ITEM_GROUP or not typed[-1]:
            length = int.from_bytes(start[4:], "little")
        elif value_type in LONG_TYPES:
            length = int.from_bytes(file.read(4), "little")
        if tag in (SEQUENCE_END, ITEM_END):
            typed.pop()
        elif length == UNTIL_END_MARK:
            typed.append(typed[-1] and value_type != b"UN")
        elif len(typed) == 1 and length <= MAX_VALUE_BYTES:
            values[tag] = file.read(length)
        else:
            file.seek(length, os.SEEK_CUR)
    return values

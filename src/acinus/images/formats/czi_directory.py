"""The list of a CZI file's stored blocks, read without the native library, which a damaged file can crash."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

DIRECTORY_POINTER_AT = 84
DIRECTORY_HEADER = struct.Struct("<16s16xi124x")
ENTRY = struct.Struct("<2s4xq14xi")
DIMENSION = struct.Struct("<4sii4xi")
MAX_DIMENSIONS = 20


class Span(NamedTuple):
    start: int
    size: int
    stored: int  # Less than `size` in a pyramid's coarser levels.


def stored_blocks(path: Path) -> Iterator[dict[str, Span]]:
    """Where each block lies along each axis."""
    file_size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(DIRECTORY_POINTER_AT)
        file.seek(int.from_bytes(file.read(8), "little"))
        name, count = DIRECTORY_HEADER.unpack(file.read(DIRECTORY_HEADER.size))
        if name.rstrip(b"\0") != b"ZISRAWDIRECTORY" or count < 1:
            raise ValueError("it has no list of its pixels")
        for _ in range(count):
            schema, position, axes = ENTRY.unpack(file.read(ENTRY.size))
            if schema != b"DV" or not 0 < axes <= MAX_DIMENSIONS or not 0 < position < file_size:
                raise ValueError("the list of its pixels is damaged")
            spans = DIMENSION.iter_unpack(file.read(axes * DIMENSION.size))
            yield {axis.rstrip(b"\0").decode("ascii"): Span(*span) for axis, *span in spans}


def scene_numbers(path: Path) -> list[int]:
    return sorted({block["S"].start for block in stored_blocks(path) if "S" in block})

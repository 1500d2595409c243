"""The parts of a CZI file: its list of stored blocks, their pixels, and its pixel size.

Zeiss's library would add a tenth to the installation, decodes on one thread, and can crash on a damaged file. The tests
compare with it.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import imagecodecs
import numpy as np
from defusedxml import ElementTree

from acinus.images.grid import Array, Box

POINTERS_AT, POINTERS = 84, struct.Struct("<QQ")  # To the list of blocks, and to the metadata.
LIST_HEADER = struct.Struct("<16s16xi124x")
ENTRY, DIMENSION = struct.Struct("<2siq4xi6xi"), struct.Struct("<4sii4xi")
BLOCK_HEADER, SHORTEST_BLOCK_HEADER = struct.Struct("<16s16xI4xQ"), 288
METADATA_HEADER = struct.Struct("<32xI252x")
MAX_DIMENSIONS = 20
# The type of a value, and how many make a pixel.
PIXEL_TYPES = {0: ("u1", 1), 1: ("<u2", 1), 2: ("<f4", 1), 3: ("u1", 3), 4: ("<u2", 3), 8: ("<f4", 3), 9: ("u1", 4)}
RAW, JPEG_XR, ZSTD, ZSTD_WITH_HEADER = 0, 4, 5, 6
BYTES_APART = b"\x03\x01\x01"  # A header that says: all low bytes first, then all high ones.


class Span(NamedTuple):
    start: int
    size: int
    stored: int  # Less than `size` in a pyramid's coarser levels.


@dataclass(frozen=True, eq=False)
class Block:
    spans: dict[str, Span]  # Where it lies along each axis.
    pixel_type: int
    position: int
    compression: int

    def index(self, axis: str) -> int:
        return self.spans[axis].start if axis in self.spans else 0

    @property
    def box(self) -> Box:
        """In full-resolution pixels."""
        x, y = self.spans["X"], self.spans["Y"]
        return Box(x.start, y.start, x.start + x.size, y.start + y.size)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.spans["Y"].stored, self.spans["X"].stored, PIXEL_TYPES[self.pixel_type][1]

    @property
    def factor(self) -> int:
        longer = max(self.spans["X"], self.spans["Y"], key=lambda span: span.stored)
        return round(longer.size / longer.stored)


def stored_blocks(path: Path) -> Iterator[Block]:
    file_size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(POINTERS_AT)
        file.seek(POINTERS.unpack(file.read(POINTERS.size))[0])
        name, count = LIST_HEADER.unpack(file.read(LIST_HEADER.size))
        if name.rstrip(b"\0") != b"ZISRAWDIRECTORY" or count < 1:
            raise ValueError("it has no list of its pixels")
        for _ in range(count):
            schema, pixel_type, position, compression, axes = ENTRY.unpack(file.read(ENTRY.size))
            if schema != b"DV" or not 0 < axes <= MAX_DIMENSIONS or not 0 < position < file_size:
                raise ValueError("the list of its pixels is damaged")
            listed = DIMENSION.iter_unpack(file.read(axes * DIMENSION.size))
            spans = {axis.rstrip(b"\0").decode("ascii"): Span(*span) for axis, *span in listed}
            yield Block(spans, pixel_type, position, compression)


def scene_numbers(path: Path) -> list[int]:
    return sorted({block.index("S") for block in stored_blocks(path) if block.factor == 1})


def pixel_size_um(path: Path) -> tuple[float, float]:
    """0 where it isn't stated."""
    with path.open("rb") as file:
        file.seek(POINTERS_AT)
        if not (position := POINTERS.unpack(file.read(POINTERS.size))[1]):
            return 0, 0
        file.seek(position)
        (length,) = METADATA_HEADER.unpack(file.read(METADATA_HEADER.size))
        document = ElementTree.fromstring(file.read(min(length, path.stat().st_size)).rstrip(b"\0"))
    x, y = (document.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") or 0 for axis in "XY")
    return float(x) * 1e6, float(y) * 1e6


def decode(path: Path, block: Block) -> Array:
    """Grey, or RGB."""
    with path.open("rb") as file:
        file.seek(block.position)
        name, metadata, length = BLOCK_HEADER.unpack(file.read(BLOCK_HEADER.size))
        if name.rstrip(b"\0") != b"ZISRAWSUBBLOCK" or length > path.stat().st_size:
            raise ValueError("a block of its pixels is damaged")
        header = BLOCK_HEADER.size + ENTRY.size + DIMENSION.size * len(block.spans)
        file.seek(block.position + max(header, SHORTEST_BLOCK_HEADER) + metadata)
        data = file.read(length)
    if block.compression == JPEG_XR:
        return np.atleast_3d(imagecodecs.jpegxr_decode(data))[..., :3]
    dtype, count = np.dtype(PIXEL_TYPES[block.pixel_type][0]), int(np.prod(block.shape))
    if block.compression != RAW:
        header_bytes = data[0] if block.compression == ZSTD_WITH_HEADER else 0
        is_apart = data[:header_bytes] == BYTES_APART and dtype.itemsize == 2
        data = bytes(imagecodecs.zstd_decode(data[header_bytes:], out=count * dtype.itemsize))
        data = np.frombuffer(data, np.uint8).reshape(2, -1).T.tobytes() if is_apart else data
    values = np.frombuffer(data, dtype, count).reshape(block.shape)
    return values if block.shape[2] == 1 else cv2.cvtColor(values, cv2.COLOR_BGR2RGB)

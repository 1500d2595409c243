"""JPEG 2000 at half size, by leaving out its finest wavelet level.

Pillow offers this as an option, but holds the interpreter while it decodes. So the stream's header is changed to
describe the smaller image, and the decoder never reaches the rest.
"""

import struct

import cv2
import imagecodecs
import numpy as np

from acinus.images.grid import Array, shrink

SIGNATURE = b"\xff\x4f\xff\x51"
SIZES_AT, SIZES = 8, struct.Struct(">8I")  # The image's far and near corner, then those of its first tile.
CODING = struct.Struct(">HBBHBB")  # Length, style, order, layers, colour transform and wavelet levels.
CODING_MARKER, TILE_MARKER, DATA_MARKER = 0xFF52, 0xFF90, 0xFF93
# Sizes, quantisation, lengths and comments: none depends on the number of levels.
PLAIN_MARKERS = {0xFF51, 0xFF5C, 0xFF5D, 0xFF55, 0xFF58, 0xFF64, TILE_MARKER}
LAYERS_FIRST, LEVELS_FIRST, OWN_PRECINCTS = 0, (1, 2), 1
# A wavelet's sample lies on the first of its two pixels, and is sharper than their mean. This makes it like the mean.
LIKE_A_MEAN = np.array([-0.068, 0.886, 0.182])


def decode_halved(stream: bytes) -> Array:
    if not (smaller := without_finest_level(stream)):
        return shrink(imagecodecs.jpeg2k_decode(stream), 2)
    return cv2.sepFilter2D(
        imagecodecs.jpeg2k_decode(smaller), -1, LIKE_A_MEAN, LIKE_A_MEAN, borderType=cv2.BORDER_REPLICATE
    )


def without_finest_level(stream: bytes) -> bytearray | None:
    """None unless the coarse levels come first in the stream."""
    if not stream.startswith(SIGNATURE) or not (coding_at := _coding_place(stream)):
        return None
    width, height, left, top, tile_width, tile_height, *_ = SIZES.unpack_from(stream, SIZES_AT)
    length, style, order, layers, transform, levels = CODING.unpack_from(stream, coding_at)
    is_one_tile = left == top == 0 and tile_width >= width and tile_height >= height
    is_coarse_first = order in LEVELS_FIRST or (order == LAYERS_FIRST and layers == 1)
    if not (is_one_tile and is_coarse_first and levels):
        return None
    smaller, size = bytearray(stream), ((width + 1) // 2, (height + 1) // 2)
    SIZES.pack_into(smaller, SIZES_AT, *size, 0, 0, *size, 0, 0)
    if style & OWN_PRECINCTS:  # The segment then ends with a byte for each level.
        length -= 1
        del smaller[coding_at + length]
    CODING.pack_into(smaller, coding_at, length, style, order, layers, transform, levels - 1)
    return smaller


def _coding_place(stream: bytes) -> int:
    """0 unless one description of the coding holds for the whole stream."""
    place, others = 2, []
    while (segment := struct.unpack_from(">HH", stream, place))[0] != DATA_MARKER:
        if segment[0] not in PLAIN_MARKERS:
            others.append((segment[0], place + 2))
        place += 2 + segment[1]
    return others[0][1] if [marker for marker, _ in others] == [CODING_MARKER] else 0

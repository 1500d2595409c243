"""The pixels of one level of a TIFF file, decoded one stored tile or strip at a time."""

import math
import sys
import threading
from collections.abc import Callable

import cv2
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage, TiffPageSeries

from acinus.errors import AcinusError
from acinus.images.formats.jpeg2000 import decode_halved
from acinus.images.formats.strips import StripCache
from acinus.images.grid import Array, Box
from acinus.images.source import (
    MAX_PIXELS,
    MAX_PIXELS_IN_MEMORY,
    check_size,
    full_scale,
    in_colour_mode,
    to_8_bit,
)

# JPEG can be decoded at 1/2, 1/4 or 1/8 size, and without colour, for a fraction of the cost.
JPEG_MODES = {
    1: (cv2.IMREAD_COLOR, cv2.IMREAD_GRAYSCALE),
    2: (cv2.IMREAD_REDUCED_COLOR_2, cv2.IMREAD_REDUCED_GRAYSCALE_2),
    4: (cv2.IMREAD_REDUCED_COLOR_4, cv2.IMREAD_REDUCED_GRAYSCALE_4),
    8: (cv2.IMREAD_REDUCED_COLOR_8, cv2.IMREAD_REDUCED_GRAYSCALE_8),
}
# Tells the decoder that a stream holds plain RGB. A JFIF header overrules it.
PLAIN_RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
JPEG_2000 = (
    COMPRESSION.APERIO_JP2000_YCBC,
    COMPRESSION.JPEG_2000_LOSSY,
    COMPRESSION.APERIO_JP2000_RGB,
    COMPRESSION.JPEG2000,
)
COARSEST_HALVED_UM = 0.6  # Where walls are only a pixel wide, JPEG 2000's wavelet changes how dark they look.
CHUNKS_SAMPLED_FOR_DEPTH = 64
RAW_STRIP_ROWS = 64
COLOUR_MODELS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)
# These leave YCbCr as it is. Picture codecs turn it into RGB.
BYTE_CODECS = (
    COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.PACKBITS,
    COMPRESSION.ZSTD,
)  # fmt: skip


class Plane:
    """The middle plane of one stored level."""

    def __init__(self, level: TiffPageSeries, lock: threading.Lock) -> None:
        self.page: TiffPage = level.keyframe
        page = self.page
        self.size = page.imagewidth, page.imagelength
        self.white: Callable[[], float] = lambda: 255.0
        self._lock = lock
        self._chunk = self._stored_chunk = (
            (page.tilewidth, page.tilelength)
            if page.is_tiled
            else (page.imagewidth, min(page.rowsperstrip, page.imagelength))
        )
        # Without compression any rows can be read alone, even from an image that is one strip.
        self._is_raw = (
            not page.is_tiled
            and (page.compression, page.predictor, page.fillorder) == (COMPRESSION.NONE, 1, 1)
            and page.dtype is not None
            and page.bitspersample == 8 * page.dtype.itemsize
            and self._stored_chunk[1] > RAW_STRIP_ROWS
        )
        if self._is_raw:
            self._chunk = page.imagewidth, RAW_STRIP_ROWS
        check_size(*self.size, MAX_PIXELS)
        check_size(*self._chunk, MAX_PIXELS_IN_MEMORY, "Save it as a tiled TIFF.")
        self._across = math.ceil(self.size[0] / self._chunk[0])
        self._count = self._across * math.ceil(self.size[1] / self._chunk[1])
        self._bands = _bands(level, self._across * math.ceil(self.size[1] / self._stored_chunk[1]))
        if self._is_raw and sum(self._bands[0][1]) * 8 < math.prod(self.size) * page.shaped[-1] * page.bitspersample:
            raise ValueError("some of its pixels are missing")
        self._strips = None if page.is_tiled else StripCache(self.size, self._chunk[1], self._assemble)
        is_plain = page.is_tiled and page.bitspersample == 8 and len(self._bands) == 1
        self._is_plain_jpeg = is_plain and page.compression == COMPRESSION.JPEG
        self._is_plain_wavelet = is_plain and page.compression in JPEG_2000 and page.samplesperpixel == 3
        self._jpeg_header = (page.jpegtables or b"\xff\xd8\xff\xd9")[:-2]
        if self._is_plain_jpeg and page.photometric == PHOTOMETRIC.RGB and not self._colour_is_subsampled():
            self._jpeg_header += PLAIN_RGB_MARKER

    def _colour_is_subsampled(self) -> bool:
        """Then the tiles are YCbCr, whatever the tag says."""
        data = self._bytes(0, int(np.argmax(self._bands[0][1])))
        frame = data.find(b"\xff\xc0\x00\x11")
        return frame >= 0 and data[frame + 11] != 0x11

    def reduces_by(self, factor: int, mpp: float) -> bool:
        if self._strips:
            return self._strips.is_partial
        is_cheap = self._is_plain_jpeg or (self._is_plain_wavelet and factor == 2 and mpp < COARSEST_HALVED_UM)
        return is_cheap and self._chunk[0] % factor == 0 and self._chunk[1] % factor == 0

    def sampled_white(self) -> float:
        picks = np.unique(np.linspace(0, self._count - 1, CHUNKS_SAMPLED_FOR_DEPTH).astype(int))
        chunks = (self._stored_values(int(index)) for index in picks)
        return max((full_scale(chunk) for chunk in chunks if chunk is not None), default=255.0)

    def read(self, box: Box, factor: int, grey: bool) -> Array:
        return self._strips.read(box, factor, grey) if self._strips else self._assemble(box, factor, grey)

    def _assemble(self, box: Box, factor: int = 1, grey: bool = False) -> Array:
        width, height = self._chunk[0] // factor, self._chunk[1] // factor
        out = np.full((box.height, box.width) if grey else (box.height, box.width, 3), 255, np.uint8)
        for row in range(box.top // height, math.ceil(box.bottom / height)):
            top, bottom = max(box.top, row * height), min(box.bottom, (row + 1) * height)
            for column in range(box.left // width, math.ceil(box.right / width)):
                chunk = self._pixels(row * self._across + column, factor, grey)
                if chunk is not None:
                    left, right = max(box.left, column * width), min(box.right, (column + 1) * width)
                    out[top - box.top : bottom - box.top, left - box.left : right - box.left] = chunk[
                        top - row * height : bottom - row * height,
                        left - column * width : right - column * width,
                    ]
        return out

    def _pixels(self, index: int, factor: int, grey: bool) -> Array | None:
        """None where nothing was scanned."""
        if self._is_plain_jpeg or factor > 1:
            data = self._bytes(0, index)
            if not data:
                return None
            if self._is_plain_wavelet:
                return in_colour_mode(decode_halved(data), grey)
            stream = np.frombuffer(self._jpeg_header + data[2:], np.uint8)
            chunk = cv2.imdecode(stream, JPEG_MODES[factor][grey] | cv2.IMREAD_IGNORE_ORIENTATION)
            if chunk is None:
                raise ValueError("a tile is not valid JPEG")
            return chunk if grey else cv2.cvtColor(chunk, cv2.COLOR_BGR2RGB)
        values = self._stored_values(index)
        if values is None:
            return None
        if self.page.photometric == PHOTOMETRIC.PALETTE and self.page.colormap is not None:
            palette = to_8_bit(self.page.colormap, full_scale(self.page.colormap)).T
            return in_colour_mode(palette[values[..., 0]], grey)
        pixels = to_8_bit(values, self.white())
        return in_colour_mode(255 - pixels if self.page.photometric == PHOTOMETRIC.MINISWHITE else pixels, grey)

    def _stored_values(self, index: int) -> Array | None:
        if self._is_raw:
            rows = range(index * RAW_STRIP_ROWS, min((index + 1) * RAW_STRIP_ROWS, self.size[1]))
            return np.dstack([self._raw_rows(band, rows) for band in range(len(self._bands))])
        bands = []
        for band in range(len(self._bands)):
            data = self._bytes(band, index)
            values = self.page.decode(data, index, jpegtables=self.page.jpegtables)[0] if data else None
            if values is None:
                return None
            bands.append(values[0])
        return bands[0] if len(bands) == 1 else np.concatenate(bands, axis=2)

    def _raw_rows(self, band: int, rows: range) -> Array:
        dtype = np.dtype(self.page.dtype)
        row_bytes = self.size[0] * self.page.shaped[-1] * dtype.itemsize
        places = (divmod(row, self._stored_chunk[1]) for row in rows)
        data = b"".join(self._bytes(band, strip, row * row_bytes, row_bytes) for strip, row in places)
        stored = np.frombuffer(data, dtype.newbyteorder(self.page.parent.byteorder))
        return stored.astype(dtype, copy=False).reshape(len(rows), self.size[0], self.page.shaped[-1])

    def _bytes(self, band: int, index: int, skipped: int = 0, most: int = sys.maxsize) -> bytes:
        offsets, lengths = self._bands[band]
        handle = self.page.parent.filehandle
        with self._lock:
            handle.seek(offsets[index] + skipped)
            return handle.read(min(most, max(0, lengths[index] - skipped)))


def _bands(level: TiffPageSeries, chunks: int) -> list[tuple[list[int], list[int]]]:
    """Offsets and lengths of the chunks of each colour that is stored apart."""
    page = level.keyframe
    sizes = {axis: n for axis, n in zip(level.axes, level.shape, strict=True) if axis not in page.axes}
    channels = sizes.get("C", 1) * page.samplesperpixel
    if channels > 4 or sizes.get("C", 1) not in (1, 3) or page.photometric == PHOTOMETRIC.SEPARATED:
        raise AcinusError(
            f"The image has {channels} channels that are not red, green and blue, as in fluorescence or CMYK. "
            "Acinus needs a brightfield image in RGB or grey."
        )
    is_converted = page.photometric == PHOTOMETRIC.YCBCR and page.compression not in BYTE_CODECS
    if page.photometric not in COLOUR_MODELS and not is_converted:
        raise AcinusError("The image's colours are not RGB or grey, but Lab, YCbCr or camera raw. Save it as RGB.")
    bands = []
    for channel in range(sizes.get("C", 1)):
        position = [channel if axis == "C" else n // 2 for axis, n in sizes.items()]
        frame = level[int(np.ravel_multi_index(position, list(sizes.values()))) if sizes else 0]
        if frame is None or frame.parent is not page.parent or len(frame.dataoffsets) < chunks:
            raise ValueError("some of its pixels are missing")
        offsets, lengths = list(frame.dataoffsets), list(frame.databytecounts)
        if max(map(sum, zip(offsets, lengths, strict=True))) > page.parent.filehandle.size:
            raise ValueError("it ends before its last pixels")
        bands += [(offsets[i : i + chunks], lengths[i : i + chunks]) for i in range(0, len(offsets), chunks)]
    return bands

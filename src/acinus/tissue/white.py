"""The colour of empty glass at each place in an image, judged from its airspaces."""

import cv2
import numpy as np

from acinus.images.grid import Array, Box, crop, enlarge, shrink, whole

CELL_PX = 32  # Overview pixels: 64 µm, about two alveoli.
# What is kept of a cell: colours at these ranks among its 256 sorted values, the mean of the bright ones, and its
# clearest pixel.
RANKS = {"dark": 8, "quartile": 64, "middle": 128, "upper": 200, "top": 244}
CELL = np.dtype([(name, np.float32, 3) for name in (*RANKS, "bright", "peak")])
CLIPPED = 254.5
TEXTURED_CONTRAST = 0.06
ROUGHEST_AIR = 0.04
DARKEST_CORNER = 0.7  # Of the darkest air that was seen.


def cell_statistics(rgb: Array) -> Array:
    side = CELL_PX // 2
    cells = whole(rgb).coarser(CELL_PX)
    # Mirrored, since a repeated edge could fill most of a cell with one septum.
    padded = cv2.copyMakeBorder(rgb, 0, -rgb.shape[0] % CELL_PX, 0, -rgb.shape[1] % CELL_PX, cv2.BORDER_REFLECT)
    planes = np.stack(cv2.split(shrink(padded, 2))).reshape(3, cells.height, side, cells.width, side)
    values = planes.transpose(1, 3, 0, 2, 4).astype(np.uint16, order="C").reshape(cells.height, cells.width, 3, -1)
    # Stains absorb green most, so the greenest pixel is the clearest.
    peak = np.take_along_axis(values, values[:, :, 1:2].argmax(axis=-1)[..., None], axis=-1)[..., 0]
    values.sort(axis=-1)
    out = np.empty((cells.height, cells.width), CELL)
    for name, rank in RANKS.items():
        out[name] = values[..., rank]
    out["bright"] = np.maximum(values[..., RANKS["upper"] : RANKS["top"]].mean(axis=-1), 1)
    out["peak"] = peak
    return out


def is_textured(cells: Array) -> Array:
    textured: Array = (cells["top"] - cells["dark"] > TEXTURED_CONTRAST * cells["top"])[..., 1]
    return textured


def has_dark_background(cells: Array) -> bool:
    """In brightfield lung most of a cell is nearly as bright as its brightest part."""
    dark, quartile, middle, top = (cells[name].mean(axis=-1) for name in ("dark", "quartile", "middle", "top"))
    if np.median(middle) < 30 and np.percentile(dark, 99) < 60:
        return True
    contrast = top - dark
    textured = contrast > np.maximum(TEXTURED_CONTRAST * top, 8)
    # Solid tissue is mostly dark too, but it is uneven or coloured.
    even = (quartile - dark <= np.maximum(0.1 * contrast, 3)) & (np.ptp(cells["quartile"], axis=-1) < 45)
    on_dark = (even & (middle - dark < 0.35 * contrast))[textured]
    on_light = (middle - dark > 0.65 * contrast)[textured]
    return on_dark.size > 3 and bool(on_dark.mean() > 0.4 and on_light.mean() < 0.1)


def at_pixels(cells: Array, cell_px: int, box: Box) -> Array:
    """Interpolate a map that has one more cell on every side, as `white_map` gives."""
    return enlarge(cells, cell_px, box.moved(cell_px, cell_px), smooth=True)


def is_steep(white: Array) -> bool:
    """Whether the light changes so fast that a cell's brightest part misjudges its middle."""
    return any(np.percentile(np.abs(np.diff(np.log(white[..., 1]), axis=axis)), 95) > 0.015 for axis in range(2))


def white_map(cells: Array) -> Array:
    """RGB for each cell, and for one more on every side, so that a lamp's fall-off goes on to the very edge.

    Cells without clear air, as in solid tissue, take it from their neighbours.
    """
    clear = _shows_air(cells)
    if not clear.any():  # All is solid, so the brightest cracks must do.
        peaks = cells["peak"].reshape(-1, 3)
        peak = np.median(peaks[peaks[:, 1] >= np.percentile(peaks[:, 1], 97)], axis=0).clip(1)
        # Even they are tinged by the stain around them, more than any lamp is.
        return np.full((cells.shape[0] + 2, cells.shape[1] + 2, 3), np.maximum(peak, 0.9 * peak.max()), np.float32)
    white = _fill_in(cells["bright"], clear)
    # Crowded cells read a little dark. Closing lifts them, and keeps a lamp's fall-off to the corners.
    wider = whole(white).grown(10)
    envelope = cv2.morphologyEx(crop(white, wider), cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    white = np.maximum(white, 0.985 * envelope[whole(white).inside(wider)])
    padded = np.pad(white, ((3, 3), (3, 3), (0, 0)), "reflect", reflect_type="odd")
    smooth: Array = np.clip(cv2.GaussianBlur(padded, (5, 5), 0.7)[2:-2, 2:-2], 1, None)
    return smooth


def lamp_curve(cells: Array) -> Array:
    """Like `white_map`, but one smooth dome. It reaches corners where the light falls too fast for air to look flat."""
    clear = _shows_air(cells)
    y, x = np.mgrid[-1 : clear.shape[0] + 1, -1 : clear.shape[1] + 1] / max(clear.shape)
    terms, seen = np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y]), cells["bright"][clear]
    dome = terms @ np.linalg.lstsq(terms[1:-1, 1:-1][clear], seen)[0]
    return np.asarray(np.clip(dome, DARKEST_CORNER * seen.min(axis=0), seen.max(axis=0)), np.float32)


def _shows_air(cells: Array) -> Array:
    bright = cells["bright"]
    upper, top, textured = cells["upper"][..., 1], cells["top"][..., 1], is_textured(cells)
    clipped = bright.min(axis=-1) > CLIPPED
    usable = np.ones(cells.shape, bool)
    if clipped.any() and textured.any() and clipped[textured].mean() < 0.3:
        usable = ~clipped  # Pure white around greyer glass is padding, not light.
    brightness, roughness = bright[..., 1], (top - upper) / bright[..., 1]
    brightest = usable & (brightness >= np.percentile(brightness[usable], 97))
    flat = roughness <= np.clip(2 * np.median(roughness[brightest]), 0.025, ROUGHEST_AIR)
    if not (brightest & flat).any():
        return np.zeros(cells.shape, bool)
    reference = np.median(bright[brightest & flat], axis=0)
    if np.percentile(cells["peak"][usable, 1], 90) > 1.08 * reference[1]:  # Flat, but cracks are brighter: it is stain.
        return np.zeros(cells.shape, bool)
    red, green, blue = np.moveaxis(np.log(bright / reference), -1, 0)
    # Lamps drift between yellow and blue. Eosin, which is magenta, lies across that axis.
    unstained = (np.abs((red + blue) / 2 - green) < 0.05) & (np.abs(red - blue) < 0.3)
    clear: Array = usable & unstained & flat & (green > np.log(0.4))
    return clear


def _fill_in(values: Array, known: Array) -> Array:
    """Give each unknown cell the mean of the nearest known ones, from ever coarser copies."""
    if known.all():
        return values
    weight = known.astype(np.float32)[..., None]
    coarse = shrink(np.concatenate([values * weight, weight], axis=-1), 2)
    share = coarse[..., 3:]
    filled = _fill_in(coarse[..., :3] / np.maximum(share, 1e-6), share[..., 0] > 0)
    guess = cv2.resize(filled, None, fx=2, fy=2)[: known.shape[0], : known.shape[1]]
    return np.where(known[..., None], values, guess)

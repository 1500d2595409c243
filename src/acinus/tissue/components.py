"""Connected parts of a mask. They are held as runs of pixels along rows, which are far fewer than pixels."""

from functools import cache, cached_property

import numpy as np

from acinus.images.grid import Array, Box

SCANNED_AT_ONCE = 2**18  # Pixels. So many stay in the processor's cache.


def _run_ends(mask: Array) -> Array:
    """Where each run starts and stops, counted along rows that are two pixels longer than the mask's."""
    stride, ends = mask.shape[1] + 2, []
    rows = max(1, SCANNED_AT_ONCE // stride)
    for top in range(0, mask.shape[0], rows):
        framed = np.zeros((len(part := mask[top : top + rows]), stride), bool)
        framed[:, 1:-1] = part
        line = framed.ravel()
        ends.append(np.flatnonzero(line[1:] != line[:-1]) + top * stride)
    return np.concatenate(ends)


def _counting_up(firsts: Array, lengths: Array) -> Array:
    """Ranges, one after the other."""
    before = np.cumsum(lengths) - lengths
    return np.asarray(np.repeat(firsts - before, lengths) + np.arange(lengths.sum()))


def _drawn(starts: Array, stops: Array, values: Array, shape: tuple[int, int]) -> Array:
    """An array of zeros with runs in it."""
    edges, all_values = np.empty(2 * len(starts) + 2, np.intp), np.zeros(2 * len(starts) + 1, values.dtype)
    edges[0], edges[1:-1:2], edges[2::2], edges[-1] = 0, starts, stops, shape[0] * shape[1]
    all_values[1::2] = values
    return np.repeat(all_values, np.diff(edges)).reshape(shape)


class Components:
    """Arrays of sizes are indexed by label. Label 0 is the background, with area 0."""

    def __init__(self, mask: Array, connectivity: int) -> None:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        self._height, self._width = mask.shape
        stride, reach = self._width + 2, int(connectivity == 8)
        self._start, self._stop = start, stop = _run_ends(mask).reshape(-1, 2).T.copy()
        # Each run is linked to those that it touches in the next row.
        first = np.searchsorted(stop, start + (stride - reach), "right")
        touched = np.searchsorted(start, stop + (stride + reach), "left") - first
        links = np.ones(touched.sum()), _counting_up(first, touched), np.append(0, np.cumsum(touched))
        count, labels = connected_components(csr_array(links, shape=(len(start),) * 2), directed=False)
        self.count, self._label = count + 1, labels.astype(np.intp) + 1
        self._y = start // stride
        self.area = self._summed(stop - start)

    def _summed(self, of_runs: Array) -> Array:
        return np.bincount(self._label, of_runs, self.count).astype(np.int64)

    @cached_property
    def bounds(self) -> Array:
        """Four rows: left, top, right, bottom."""
        bounds, row_start = np.zeros((4, self.count), np.int64), self._y * (self._width + 2)
        bounds[:2] = max(self._height, self._width)
        np.minimum.at(bounds[0], self._label, self._start - row_start)
        np.minimum.at(bounds[1], self._label, self._y)
        np.maximum.at(bounds[2], self._label, self._stop - row_start)
        np.maximum.at(bounds[3], self._label, self._y + 1)
        return bounds

    def box(self, label: int) -> Box:
        return Box(*self.bounds[:, label].tolist())

    @property
    def span(self) -> Array:
        """The diagonal of each bounding box."""
        left, top, right, bottom = self.bounds
        span: Array = np.hypot(right - left, bottom - top)
        return span

    @property
    def touches_edge(self) -> Array:
        left, top, right, bottom = self.bounds
        touches: Array = (left == 0) | (top == 0) | (right == self._width) | (bottom == self._height)
        return touches

    def label_at(self, y: Array | int, x: Array | int) -> Array:
        place = np.asarray(y * (self._width + 2) + x)
        run = np.searchsorted(self._stop, place, "right")
        return np.asarray(np.append(self._label, 0)[run] * (np.append(self._start, 0)[run] <= place))

    def pixel_of(self, label: int) -> tuple[int, int]:
        """The row and column of a component's first pixel."""
        first = np.searchsorted(self._y, self.bounds[1, label])
        last = np.searchsorted(self._y, self.bounds[1, label], "right")
        row, column = divmod(int(self._start[first:last][self._label[first:last] == label][0]), self._width + 2)
        return row, column

    def count_in(self, mask: Array) -> Array:
        """How many of each component's pixels lie in a mask."""
        ends = np.append(-1, _run_ends(mask))
        steps = np.diff(ends, prepend=-1)
        steps[1::2] = 0  # The gaps between the mask's runs.
        before_stop, before_start = (np.interp(at, ends, np.cumsum(steps)) for at in (self._stop, self._start))
        return self._summed(before_stop - before_start)

    def mask(self, chosen: Array) -> Array:
        """1 in the chosen components."""
        runs = chosen[self._label]
        start, stop = (end[runs] - 2 * self._y[runs] for end in (self._start, self._stop))
        return _drawn(start, stop, np.ones(len(start), np.uint8), (self._height, self._width))

    def cut_out(self, label: int, box: Box) -> Array:
        """True in one component, which `box` must hold."""
        first, last = np.searchsorted(self._y, (box.top, box.bottom))
        runs = first + np.flatnonzero(self._label[first:last] == label)
        y = self._y[runs]
        shift = (y - box.top) * box.width - box.left - y * (self._width + 2)
        return _drawn(
            self._start[runs] + shift, self._stop[runs] + shift, np.ones(len(y), bool), (box.height, box.width)
        )

    def paint(self, target: Array, chosen: Array, value: int) -> None:
        """Set the pixels of the chosen components in `target`. For most of an image, `mask` takes less memory."""
        runs = np.flatnonzero(chosen[self._label])
        start = self._start[runs]
        np.put(target, _counting_up(start - 2 * self._y[runs], self._stop[runs] - start), value)


@cache
def disc(diameter_px: int) -> Array:
    """A round structuring element. Its size is odd, so that opening and closing move nothing."""
    radius = diameter_px // 2
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    inside: Array = x**2 + y**2 <= (radius + 0.5) ** 2
    return inside.astype(np.uint8)

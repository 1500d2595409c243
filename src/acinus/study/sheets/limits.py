"""How large a sheet may be."""

MAX_BYTES = 200_000_000
MAX_ROWS = 500_000
MAX_TITLE_ROWS = 50
MAX_COLUMNS = 16_384
MAX_CELLS = 10_000_000


class TooLargeError(Exception):
    """The message names the limit."""


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise TooLargeError(f"{MAX_BYTES // 10**6} MB")


def check_extent(rows: int, columns: int) -> None:
    if rows > MAX_ROWS + MAX_TITLE_ROWS:
        raise TooLargeError(f"{MAX_ROWS:,} rows")
    if columns > MAX_COLUMNS:
        raise TooLargeError(f"{MAX_COLUMNS:,} columns")
    check_cells(rows * columns)


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise TooLargeError(f"{MAX_CELLS:,} cells")

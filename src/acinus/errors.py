"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class AcinusError(Exception):
    """Bad input. The message names the cause and the fix, so it is shown without a traceback."""


@contextmanager
def disk_errors(target: object, advice: str = "") -> Iterator[None]:
    """Around the writing of `target`."""
    try:
        yield
    except OSError as error:
        raise AcinusError(f"{target} could not be written: {error.strerror or error}. {advice}".strip()) from error

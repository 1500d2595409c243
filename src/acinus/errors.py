"""The one error that users are meant to see."""


class AcinusError(Exception):
    """Bad input. The message names the cause and the fix, so it is shown without a traceback."""

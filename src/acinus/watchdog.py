"""Ends a worker process whose decoder hangs, or whose parent is gone."""

import faulthandler
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

STANDARD_ERROR = 2


class ReadTimer:
    """Runs while any read is under way. Unlike a Python thread, it fires even if the decoder holds the interpreter."""

    def __init__(self) -> None:
        self.seconds = 0.0  # Only workers set a limit.
        self._reads = 0
        self._lock = threading.Lock()

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._restart(1)
        try:
            yield
        finally:
            self._restart(-1)

    def _restart(self, more_reads: int) -> None:
        with self._lock:
            self._reads += more_reads
            if self.seconds and self._reads:
                faulthandler.dump_traceback_later(self.seconds, file=STANDARD_ERROR, exit=True)
            elif self.seconds:
                faulthandler.cancel_dump_traceback_later()


READ_TIMER = ReadTimer()


def serve_only(parent_id: int) -> None:
    """The parent handles Ctrl-C and says what went wrong. If it is killed, the worker ends too."""
    import psutil

    def end_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent_id).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_WRONLY), STANDARD_ERROR)
    threading.Thread(target=end_with_parent, daemon=True).start()

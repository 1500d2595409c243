"""One long piece of work at a time, which the page watches and may cancel."""

import threading
from collections.abc import Callable
from typing import Any

from acinus.errors import AcinusError
from acinus.study.measuring import Progress


class Cancelled(BaseException):
    """Like Ctrl-C, it passes through every handler of errors."""


class Jobs:
    def __init__(self) -> None:
        self.status: dict[str, Any] = {"state": "idle", "done": 0, "total": 0, "error": ""}
        self._cancel = threading.Event()
        self._lock = threading.Lock()

    def start(self, work: Callable[[Progress], object]) -> None:
        with self._lock:
            if self.status["state"] == "running":
                raise AcinusError("Other work is still running. Wait for it, or cancel it.")
            self.status = {"state": "running", "done": 0, "total": 0, "error": ""}
            self._cancel.clear()
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def cancel(self) -> None:
        """It takes effect when the next image is finished."""
        self._cancel.set()

    def _progress(self, done: int, total: int) -> None:
        self.status |= {"done": done, "total": total}
        if self._cancel.is_set():
            raise Cancelled

    def _run(self, work: Callable[[Progress], object]) -> None:
        ending = {"state": "failed", "error": "Acinus failed. The terminal has the details."}
        try:
            work(self._progress)
            ending = {"state": "done"}
        except Cancelled:
            ending = {"state": "cancelled"}
        except AcinusError as error:
            ending = {"state": "failed", "error": str(error)}
        finally:
            self.status |= ending

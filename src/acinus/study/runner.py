"""Spreading images over this computer's processes, and the tiles of few images over threads."""

import os
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

import loky
import psutil

from acinus.study.outcome import Outcome
from acinus.study.task import Task, run_task
from acinus.watchdog import serve_only

Finished = Generator[tuple[int, Outcome], None, None]  # Each outcome with its task's place, as they finish.

MEMORY_FOR_A_WORKER = 1_500_000_000
WORKER_ENVIRONMENT = {
    # Libraries would each start a thread for every core, in every worker.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # glibc would hand each tile's arrays back to the system, and fetching them anew takes a fifth of the time.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
    # loky would take a slide after a small image for a leak, and warn.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",
}
CRASHED = "Its worker crashed, and again when it ran alone. The file may be damaged, or too large for the memory."
HUNG = "Its decoder hung, or crashed late. Copy or export the file again, or on a slow disk raise --read-timeout-s."
POLL_S = 0.5  # On Windows, Ctrl-C doesn't end a wait.


def core_count(workers: int | None) -> int:
    return workers or int(loky.cpu_count())


class _Worker:
    """A pool of one, so that a crash takes no other image with it.

    Unlike the standard pool, loky starts afresh on every system without running the caller's script again.
    """

    def __init__(self) -> None:
        self._pool = loky.ProcessPoolExecutor(
            1, initializer=serve_only, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
        )

    def start(self, place: int, task: Task, threads: int) -> "Future[Outcome]":
        self.place, self.started = place, time.monotonic()
        try:
            future: Future[Outcome] = self._pool.submit(run_task, task, threads)
        except loky.BrokenProcessPool as error:  # It died while idle.
            future = Future()
            future.set_exception(error)
        return future

    def stop(self) -> None:
        self._pool.shutdown(kill_workers=True)


def run_locally(tasks: Sequence[Task], workers: int | None) -> Finished:
    crashed = []
    for place, outcome in _spread(tasks, core_count(workers)):
        if outcome.error == CRASHED:
            crashed.append(place)
        else:
            yield place, outcome
    # The other workers may have taken the memory that it needed.
    for index, outcome in _spread([tasks[place] for place in crashed], 1):
        yield crashed[index], outcome


def _spread(tasks: Sequence[Task], cores: int) -> Finished:
    processes = min(cores, len(tasks), max(1, psutil.virtual_memory().total // MEMORY_FOR_A_WORKER))
    waiting, idle = deque(enumerate(tasks)), list[_Worker]()
    running: dict[Future[Outcome], _Worker] = {}
    finished: list[tuple[int, Outcome]] = []
    try:
        while waiting or running or finished:
            while waiting and len(running) < processes:
                worker = idle.pop() if idle else _Worker()
                is_straggler = len(waiting) == 1 and len(tasks) > processes > 1  # It takes over a core that falls idle.
                threads = cores // processes + is_straggler
                running[worker.start(*waiting.popleft(), threads)] = worker
            yield from finished  # Only now, so that no worker waits for them to be saved.
            finished = []
            for future in wait(running, POLL_S, FIRST_COMPLETED).done:
                worker = running.pop(future)
                if isinstance(future.exception(), loky.BrokenProcessPool):
                    task = tasks[worker.place]
                    is_late = time.monotonic() - worker.started >= task.read_timeout_s
                    finished.append((worker.place, Outcome(task.file.name, HUNG if is_late else CRASHED)))
                else:
                    idle.append(worker)
                    finished.append((worker.place, future.result()))
    finally:
        for worker in (*idle, *running.values()):
            worker.stop()

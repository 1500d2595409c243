"""Spreading images over processes, and the tiles of few images over threads."""

from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed

import cv2
import loky

from acinus.errors import AcinusError
from acinus.study.task import Outcome, Task, run_task

# Libraries would each start a thread for every core, in every worker.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def core_count(workers: int | None) -> int:
    return workers or int(loky.cpu_count())


def run_tasks(tasks: Sequence[Task], workers: int | None) -> Iterator[tuple[int, Outcome]]:
    """Each outcome with its task's place, in the order in which they finish."""
    cores = core_count(workers)
    processes = min(cores, len(tasks))
    if processes <= 1:
        yield from enumerate(run_task(task, cores) for task in tasks)
        return
    # Unlike the standard pool, loky doesn't run the caller's script again in each worker.
    pool = loky.ProcessPoolExecutor(processes, initializer=cv2.setNumThreads, initargs=(1,), env=ONE_THREAD)
    try:
        places = {pool.submit(run_task, task, cores // processes): place for place, task in enumerate(tasks)}
        for future in as_completed(places):
            yield places[future], future.result()
    except loky.BrokenProcessPool as error:
        raise AcinusError("A worker was stopped, perhaps for lack of memory. Use fewer --workers.") from error
    finally:
        pool.shutdown(kill_workers=True)

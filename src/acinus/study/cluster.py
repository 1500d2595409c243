"""Spreading images over a Dask cluster."""

import logging
from collections.abc import Sequence
from concurrent.futures import CancelledError

from acinus.errors import AcinusError
from acinus.extras import require
from acinus.study.outcome import Outcome
from acinus.study.runner import Finished
from acinus.study.task import Task, run_task

CONNECT_TIMEOUT_S = 10
KILLED = "Each worker that took this image died. The file may be damaged, or too large for their memory."


def run_on_cluster(tasks: Sequence[Task], address: str) -> Finished:
    """The scheduler hands the images of a lost worker to another."""
    require("cluster", "distributed")
    from distributed import Client, KilledWorker, as_completed
    from distributed.utils import silence_logging_cmgr

    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise AcinusError(f"No Dask scheduler answers at {address} ({error}).") from error
    with silence_logging_cmgr(logging.CRITICAL), client:  # Dask logs tracebacks for what is explained below.
        places = {future: place for place, future in enumerate(client.map(run_task, tasks, pure=False))}
        for future in as_completed(list(places), loop=client.loop):
            place = places.pop(future)  # So that the cluster can forget the result.
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = Outcome(tasks[place].file.name, KILLED)
            except CancelledError as error:
                raise AcinusError(
                    f"The scheduler at {address} stopped. The same command goes on from the finished images."
                ) from error
            except (ImportError, RuntimeError) as error:
                raise AcinusError(
                    f"The cluster could not run Acinus ({error}). Give the scheduler and each worker this environment."
                ) from error
            yield place, outcome

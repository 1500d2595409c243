"""`acinus review` as a user starts it, on a free loopback port."""

import subprocess
import sys
from contextlib import contextmanager

import httpx


@contextmanager
def served(*arguments):
    """Gives the process, and a client whose base is the printed link."""
    command = [sys.executable, "-m", "acinus", "review", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline().split()[1]
            with httpx.Client(base_url=link, timeout=60, trust_env=False) as client:
                yield process, client
        finally:
            process.kill()

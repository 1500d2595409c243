"""Kill runs at random moments, resume them, and compare their tables with those of an undisturbed run."""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from acinus.simulate.study import DEMOS, study_files

RUNS = 50


def _contents(results: Path) -> dict[Path, bytes | None]:
    """Every file by name, and the bytes of those that hold no date."""
    files = (path for path in results.rglob("*") if path.is_file() and ".acinus" not in path.parts)
    dated = (".html", ".xlsx", ".json")
    return {path.relative_to(results): None if path.suffix in dated else path.read_bytes() for path in files}


def _kill_within(command: list[str], seconds: float, with_workers: bool) -> bool:
    """False if the run ended first."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        with suppress(subprocess.TimeoutExpired):
            run.wait(seconds)
            return False
        workers = psutil.Process(run.pid).children() if with_workers else []
        run.kill()
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                worker.kill()
    return True


def survives_kills(images: Path, sheet: Path, scratch: Path, runs: int) -> list[bool]:
    """Every other run starts on the results of other settings, none of which may survive."""

    def command(output: str) -> list[str]:
        return [
            sys.executable,
            "-m",
            "acinus",
            "mli",
            str(images),
            "--samples",
            str(sheet),
            "-o",
            str(scratch / output),
        ]

    subprocess.run([*command("other"), "--shrinkage", "0.8", "--save-masks"], check=True, stdout=subprocess.DEVNULL)
    started = time.monotonic()
    subprocess.run(command("whole"), check=True, stdout=subprocess.DEVNULL)
    duration, chance, alike = time.monotonic() - started, random.Random(0), list[bool]()
    while len(alike) < runs:
        shutil.rmtree(scratch / "killed", ignore_errors=True)
        if len(alike) % 2:
            shutil.copytree(scratch / "other", scratch / "killed")
        if _kill_within(command("killed"), chance.uniform(0, duration), with_workers=chance.random() < 0.5):
            subprocess.run(command("killed"), check=True, stdout=subprocess.DEVNULL)
            alike.append(_contents(scratch / "killed") == _contents(scratch / "whole"))
    return alike


def demo_study() -> list[dict[str, object]]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "slides").mkdir()
        for name, data in study_files(DEMOS["mli"]):
            (scratch / name).write_bytes(data)
        alike = survives_kills(scratch / "slides", scratch / "animals.csv", scratch, RUNS)
    return [{"killed runs": RUNS, "ended like the undisturbed run": sum(alike)}]

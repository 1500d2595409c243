"""Time an analysis, report included, against OpenSlide merely reading level 0 on the same cores.

python -m benchmarks [--analysis NAME] [SLIDE] [-- OPTION ...]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openslide

from acinus.images.grid import Box
from acinus.study.runner import core_count

READ_PX = 1024


def read_with_openslide(path: Path) -> float:
    started = time.perf_counter()
    with openslide.OpenSlide(path) as slide, ThreadPoolExecutor(core_count(None)) as pool:
        tiles = Box(0, 0, *slide.dimensions).tiles(READ_PX)
        list(pool.map(lambda tile: slide.read_region(tile[:2], 0, (tile.width, tile.height)).size, tiles))
    return time.perf_counter() - started


def run_acinus(arguments: list[str]) -> tuple[float, float]:
    """Seconds, and the peak memory in MB where the system tells it."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "acinus", *arguments], stdout=subprocess.DEVNULL) as command:
        peak = float("nan")
        if hasattr(os, "wait4"):
            _, status, usage = os.wait4(command.pid, 0)
            command.returncode = os.waitstatus_to_exitcode(status)
            peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    if command.returncode:
        raise SystemExit("acinus failed on this slide.")
    return time.perf_counter() - started, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("slide", nargs="?", type=Path, help="default: a simulated one")
    parser.add_argument("options", nargs="*", help="for the analysis")
    parser.add_argument("--analysis", choices=("mli", "fibrosis", "necrosis"), default="mli")
    parser.add_argument("--size", type=int, nargs=2, default=(21_052, 18_124), help="of the simulated slide")
    parser.add_argument("--mpp", type=float, default=0.5, help="of the simulated slide")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        slide = given.slide or Path(scratch) / "simulated.svs"
        if not given.slide:
            # In a process of its own, or its memory would count towards the peak of those started later.
            subprocess.run(
                [sys.executable, "-m", "benchmarks.slide", *map(str, (slide, given.analysis, *given.size, given.mpp))],
                check=True,
            )
        runs = [
            (
                read_with_openslide(slide),
                *run_acinus([given.analysis, str(slide), "-o", f"{scratch}/{number}", *given.options]),
            )
            for number in range(given.repeats)
        ]
    read, measured, peak = (statistics.median(values) for values in zip(*runs, strict=True))
    print(f"{slide.name}, {core_count(None)} cores, median of {given.repeats}")
    print(
        f"OpenSlide read {read:.2f} s, acinus {given.analysis} {measured:.2f} s, ratio {measured / read:.2f}, peak "
        f"{peak:.0f} MB"
    )


main()

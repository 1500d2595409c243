"""Clocks for Acinus, and for what it is compared with."""

import importlib.util
import os
import runpy
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import openslide
import psutil

from acinus.images.grid import Box
from acinus.images.opening import open_source
from acinus.parallel import for_each

OPENSLIDE_READ_PX = 1024
DECODED_AT_ONCE_PX = 1920  # Whole tiles of every format here.
WATCH_EVERY_S = 0.1


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_mb: float  # Of the largest process.


def seconds_for(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def run_command(arguments: Sequence[object]) -> Usage:
    command = [sys.executable, "-m", "acinus", *map(str, arguments)]
    cpu, peak, started = dict[int, float](), 0, time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                for process in (run, *run.children()):
                    cpu[process.pid], peak = sum(process.cpu_times()[:2]), max(peak, process.memory_info().rss)
                run.wait(WATCH_EVERY_S)
        seconds = time.perf_counter() - started
    if run.returncode:
        raise SystemExit(f"This failed: {' '.join(command)}")
    return Usage(seconds, sum(cpu.values()), peak / 1e6)


def read_with_openslide(paths: Sequence[Path], cores: int) -> None:
    """Full resolution, and nothing done with it."""
    for path in paths:
        with openslide.OpenSlide(path) as slide:

            def read(tile: Box, slide: openslide.OpenSlide = slide) -> None:
                slide.read_region(tile[:2], 0, (tile.width, tile.height))

            for_each(read, Box(0, 0, *slide.dimensions).tiles(OPENSLIDE_READ_PX), cores)


def decode(paths: Sequence[Path], cores: int) -> None:
    """Each stored tile of full resolution, once."""

    def decode_file(path: Path) -> None:
        with closing(open_source(path)) as source:
            tiles = source.levels[0].box.tiles(DECODED_AT_ONCE_PX)
            for_each(lambda tile: source.read(0, tile, grey=False), tiles, max(1, cores // len(paths)))

    for_each(decode_file, paths, min(cores, len(paths)))


def alveoleye_cpu_seconds(paths: Sequence[Path]) -> float | None:
    """Its steps with its default settings and its detection off. None unless it is installed."""
    if not (package := importlib.util.find_spec("alveoleye")):
        return None
    # Importing the package would start its interface.
    steps = {}
    for module in ("postprocessor.py", "assessments.py"):
        steps |= runpy.run_path(os.fspath(Path(package.origin).parent / "lungcv" / module))
    names = "BLOCKER AIRWAY_EPITHELIUM VESSEL_ENDOTHELIUM AIRWAY_LUMEN VESSEL_LUMEN PARENCHYMA ALVEOLI MLI_LINES_INSIDE"
    labels = {name: value for value, name in enumerate([*names.split(), "MLI_LINES_OUTSIDE"], 1)}
    started = time.process_time()
    for path in paths:
        mask = steps["apply_dynamic_threshold"](steps["convert_to_grayscale"](cv2.imread(str(path))))
        for smallest in (250, 500):
            mask = steps["invert_image_binary"](steps["remove_small_components"](mask, smallest))
        classes = steps["generate_postprocessing_labelmap"](np.zeros_like(mask), mask, labels)
        steps["calculate_airspace_volume_density"](classes, labels)
        steps["calculate_mean_linear_intercept"](classes, 3, 20, 1.0, labels)
    return time.process_time() - started

"""Time every feature through the command line and through Python, beside what merely reads the same files.

python -m benchmarks [--jobs JOB ...] [--inputs INPUT ...] [--lobe IMAGE] [--work DIR]
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

import acinus
from acinus.images.facts import describe_images
from acinus.study.runner import core_count
from benchmarks import timing
from benchmarks.inputs import INPUTS, made
from benchmarks.training import TRAINERS, training_input

# The analysis, the tissue that it needs, and its options.
ANALYSES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "mli": ("mli", "healthy", {}),
    "mli-one-worker": ("mli", "healthy", {"workers": 1}),
    "guideline": ("mli", "healthy", {"protocol": "guideline"}),
    "ten-lines": ("mli", "healthy", {"protocol": "ten-lines"}),
    "classic": ("mli", "healthy", {"compartments": "classic"}),
    "fibrosis": ("fibrosis", "fibrotic", {}),
    "necrosis": ("necrosis", "infected", {}),
    "classify": ("classify", "healthy", {}),
}
JOBS = ["help", "alveoleye", "report", "info", "agree", "train", *ANALYSES]
SIZES = ["field", "500-fields", "slide", "6-slides", "10x-slide"]
FORMATS = ["jpeg-40x", *(name for name in INPUTS if name.startswith(("jpeg2000", "czi", "flat")))]
OTHER_INPUTS = {"mli": [*SIZES, *FORMATS], "mli-one-worker": ["6-slides", "10x-slide"]}
HEADINGS = "Job", "Input", "CLI s", "Python s", "CPU s / MP", "Peak MB", "Decode s", "OpenSlide s", "CLI / OpenSlide"
PEER_FIELDS = 50
Line = tuple[object, ...]


def as_arguments(options: dict[str, Any]) -> list[object]:
    return [part for name, value in options.items() for part in (f"--{name}", value)]


def images_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix != ".csv")


def megapixels(name: str) -> float:
    return INPUTS[name].count * INPUTS[name].size.width * INPUTS[name].size.height / 1e6


@cache
def yardsticks(name: str, folder: Path, cores: int) -> tuple[float, float | None]:
    """Seconds to decode, and for OpenSlide, which opens neither photos nor these CZI files."""
    paths = images_in(folder)
    decoding = timing.seconds_for(timing.decode, paths, cores)
    if INPUTS[name].is_field or INPUTS[name].format == "czi":
        return decoding, None
    return decoding, timing.seconds_for(timing.read_with_openslide, paths, cores)


@dataclass(frozen=True)
class Benchmark:
    work: Path
    lobe: str

    @property
    def results(self) -> Path:
        return self.work / "results"

    def both_ways(self, arguments: list[object], call: Callable[[], object]) -> tuple[timing.Usage, float]:
        """The command starts cold. The call comes from this process, which has its libraries loaded."""
        shutil.rmtree(self.results, ignore_errors=True)
        usage = timing.run_command(arguments)
        shutil.rmtree(self.results, ignore_errors=True)
        return usage, timing.seconds_for(call)

    def folder(self, name: str, tissue: str = "healthy") -> Path:
        return made(name, self.lobe if tissue == "healthy" else tissue, self.work)

    def analysis(self, job: str, name: str) -> Line:
        analysis, tissue, options = ANALYSES[job]
        folder = self.folder(name, tissue)
        if job == "classify":
            options = {"model": self.classifier()}
        study = options | {"samples": folder / "samples.csv"}
        call = partial(acinus.run_study, analysis, folder, self.results, **study)
        if INPUTS[name].count == 1:
            call = partial(getattr(acinus, analysis), images_in(folder)[0], mpp=INPUTS[name].mpp, **options)
        decoding, reading = yardsticks(name, folder, core_count(options.get("workers")))
        usage, python = self.both_ways([analysis, folder, "-o", self.results, *as_arguments(study)], call)
        cpu, ratio = usage.cpu_seconds / megapixels(name), reading and usage.seconds / reading
        return job, name, usage.seconds, python, cpu, usage.peak_mb, decoding, reading, ratio

    def classifier(self) -> Path:
        if not (model := self.work / "classifier.model").exists():
            folder, options = training_input("classifier", self.work)
            acinus.train("classifier", folder, model, **options)
        return model

    def report(self, name: str) -> Line:
        """A second run, which measures nothing and writes the tables, figures and report again."""
        folder = self.folder(name)
        run = partial(acinus.run_study, "mli", folder, self.results, samples=folder / "samples.csv")
        run()
        usage = timing.run_command(["mli", folder, "-o", self.results, "--samples", folder / "samples.csv"])
        return "report", name, usage.seconds, timing.seconds_for(run), None, usage.peak_mb

    def info(self, name: str) -> Line:
        folder = self.folder(name)
        usage, python = self.both_ways(["info", folder], partial(describe_images, [folder]))
        return "info", name, usage.seconds, python, None, usage.peak_mb

    def agree(self, name: str) -> Line:
        """Two raters of every guideline field, each off by one now and then."""
        measured, raters = self.work / "guideline", [self.work / f"rater{number}.csv" for number in (3, 5)]
        folder = self.folder(name)
        study = acinus.run_study("mli", folder, measured, samples=folder / "samples.csv", protocol="guideline")
        fields = study.details["fields"][["image", "field", "verdict", "count"]]
        for every, path in zip((3, 5), raters, strict=True):
            fields.assign(count=fields["count"] + pd.Series(fields.index % every == 0)).to_csv(path, index=False)
        usage, python = self.both_ways(
            ["agree", *raters, "--results", measured, "-o", self.results],
            partial(acinus.agree, raters, self.results, results=measured),
        )
        return "agree", name, usage.seconds, python, None, usage.peak_mb

    def train(self, kind: str) -> Line:
        (folder, options), model = training_input(kind, self.work), self.results / "trained.model"
        usage, python = self.both_ways(
            ["train", kind, folder, "-o", model, *as_arguments(options)],
            partial(acinus.train, kind, folder, model, **options),
        )
        return f"train {kind}", folder.name, usage.seconds, python, None, usage.peak_mb

    def lines(self, job: str, inputs: list[str] | None) -> Iterator[Line]:
        if job == "help":
            yield "--help", None, min(timing.run_command(["--help"]).seconds for _ in range(3))
        elif job == "train":
            yield from map(self.train, TRAINERS)
        elif job == "alveoleye":
            if cpu := timing.alveoleye_cpu_seconds(images_in(self.folder("500-fields"))[:PEER_FIELDS]):
                yield "AlveolEye", f"{PEER_FIELDS} fields", None, None, cpu / PEER_FIELDS / megapixels("field")
        elif job in ANALYSES:
            yield from (self.analysis(job, name) for name in inputs or OTHER_INPUTS.get(job, SIZES))
        else:
            yield from map(getattr(self, job), inputs or SIZES)


def show(line: Line) -> None:
    cells = [f"{cell:.3g}" if isinstance(cell, float) and cell < 100 else cell for cell in line]
    cells = [f"{cell:,.0f}" if isinstance(cell, float) else cell or "" for cell in cells]
    print("|", " | ".join([*cells, *[""] * (len(HEADINGS) - len(cells))]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS, metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, metavar="INPUT", help=", ".join(INPUTS))
    parser.add_argument("--lobe", default="healthy", help="an H&E lobe at 1 µm a pixel (default: a simulated one)")
    parser.add_argument("--work", type=Path, help="keep the inputs here for the next run; they take about 6 GB")
    given = parser.parse_args()
    print(f"{core_count(None)} cores\n")
    show(HEADINGS)
    show(("---",) * len(HEADINGS))
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(given.work or Path(scratch), given.lobe)
        for job in given.jobs:
            for line in benchmark.lines(job, given.inputs):
                show(line)


main()

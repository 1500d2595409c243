"""A results folder. It replaces only what it wrote itself, and only if nobody has changed that since."""

import json
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from acinus.errors import AcinusError, disk_errors
from acinus.images.files import RESULTS_MARKER
from acinus.models.file import checksum

SIMULATED = "simulated"
MAIN_TABLES = ("images.csv", "animals.csv", "groups.csv", "comparisons.csv", "results.xlsx")
RESUMES = "Finished work is kept, and the same command goes on from there."


class ResultsFolder:
    """Made by `writing_results`."""

    def __init__(self, root: Path, staging: Path, follows_crash: bool) -> None:
        self.root = root
        self.staging = staging
        self.follows_crash = follows_crash  # The last run was killed.
        self.set_aside: list[str] = []  # The new names of files that were in the way.
        self._ledger = root / RESULTS_MARKER / "written.jsonl"
        self._belonging: dict[str, str] = {}  # The checksums of this run's files.
        self._written: set[tuple[str, str]] = set()
        for line in self._ledger.read_bytes().split(b"\n")[:-1] if self._ledger.exists() else []:
            # A line that a crash cut short runs into the next one. A file whose line is lost counts as the user's.
            with suppress(ValueError, TypeError):
                name, digest = json.loads(line.rpartition(b"\t")[2])
                self._written.add((name, digest))

    def write(self, files: Mapping[str, bytes]) -> None:
        """None is replaced until all are on the disk, so a full one leaves the earlier files together."""
        for name, data in files.items():
            (self.staging / name).parent.mkdir(parents=True, exist_ok=True)
            (self.staging / name).write_bytes(data)
        self.place(files)

    def place(self, names: Iterable[str]) -> dict[str, str]:
        """Move files from the staging folder to their places, each in one step. Returns their checksums."""
        checksums, locked = {name: checksum(self.staging / name) for name in names}, []
        with self._ledger.open("a", encoding="utf-8") as ledger:
            ledger.writelines(_entry(name, digest) for name, digest in checksums.items())
        self._written.update(checksums.items())
        for name in checksums:
            try:
                self._replace(name)
            except PermissionError:
                locked.append(name)
        if locked:
            raise AcinusError(
                f"{', '.join(locked)} in {self.root} could not be replaced, and is out of date. If it is open in Excel "
                f"or another program, close it. {RESUMES}"
            )
        self.keep(checksums)
        return checksums

    def _replace(self, name: str) -> None:
        target = self.root / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and not self.own_checksum(name):
            spare_names = (target.with_stem(f"{target.stem} (kept {number})") for number in count(1))
            kept = target.rename(next(spare for spare in spare_names if not spare.exists()))
            self.set_aside.append(kept.relative_to(self.root).as_posix())
        (self.staging / name).replace(target)

    def own_checksum(self, name: str) -> str | None:
        """None unless the file is as some run wrote it. The record of that may come from someone else."""
        path = self.root / name
        if not path.is_file() or not path.resolve().is_relative_to(self.root):
            return None
        found = checksum(path)
        return found if (name, found) in self._written else None

    def keep(self, checksums: Mapping[str, str]) -> None:
        """Take files of an earlier run into this one."""
        self._belonging.update(checksums)

    def remove_stale(self, inputs: Iterable[Path] = ()) -> None:
        """Remove what earlier runs wrote and this one has no use for."""
        spared = {path.resolve() for path in inputs}
        for name in {name for name, _ in self._written} - self._belonging.keys():
            if self.root / name not in spared and self.own_checksum(name):
                try:
                    (self.root / name).unlink()
                except PermissionError as error:
                    raise AcinusError(
                        f"{name} in {self.root} is out of date, and could not be removed. Close it and run again."
                    ) from error
        (self.staging / "ledger").write_text("".join(_entry(*entry) for entry in self._belonging.items()), "utf-8")
        (self.staging / "ledger").replace(self._ledger)


@contextmanager
def writing_results(root: Path) -> Iterator[ResultsFolder]:
    """The system releases the lock however the process ends."""
    with disk_errors(root, RESUMES):
        root = root.resolve()
        stagings = root / RESULTS_MARKER / "staging"
        stagings.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(root / RESULTS_MARKER / "run.lock").acquire(blocking=False)
        except Timeout as error:
            raise AcinusError(f"Another run is writing to {root}. Wait for it, or name another folder.") from error
        with lock:
            follows_crash = stagings.exists()
            shutil.rmtree(stagings, ignore_errors=True)
            staging = stagings / secrets.token_hex(4)  # A cluster may still be at work for a run that was killed.
            try:
                staging.mkdir(parents=True)
                yield ResultsFolder(root, staging, follows_crash)
            finally:
                shutil.rmtree(stagings, ignore_errors=True)


def _entry(name: str, digest: str) -> str:
    return f"\t{json.dumps([name, digest])}\n"


def check_apart(output: Path, images: Iterable[Path], annotations: Iterable[Path], sheet: Path | None) -> None:
    """A later run skips results folders, so one must not hold inputs."""
    root = output.resolve()
    if output.exists() and not output.is_dir():
        raise AcinusError(f"{output} is a file. Name a folder for the results.")
    if any(path.parent.resolve().is_relative_to(root) and not _is_simulated(path, root) for path in images):
        raise AcinusError(f"The results folder {output} holds the images. Name a new folder for the results.")
    if any(path.resolve().is_relative_to(root / "annotations") for path in annotations):
        raise AcinusError(f"This run would replace the annotations in {output}. Copy them to another folder first.")
    if sheet and sheet.parent.resolve() == root and sheet.name.casefold() in MAIN_TABLES:
        raise AcinusError(f"This run would replace the sheet {sheet}. Give it another name, such as samples.csv.")


def _is_simulated(image: Path, root: Path) -> bool:
    """The demo keeps its slides with its results."""
    return image.resolve().is_relative_to(root / SIMULATED) and (root / SIMULATED / RESULTS_MARKER).exists()

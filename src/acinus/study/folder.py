"""A results folder. It replaces only what it wrote itself, and only if nobody has changed that since."""

import json
import shutil
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from acinus.errors import AcinusError
from acinus.images.files import RESULTS_MARKER
from acinus.models.file import checksum

SIMULATED = "simulated"


class ResultsFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.staging = root / RESULTS_MARKER / "staging"
        self.set_aside: list[str] = []  # The new names of files that were in the way.
        self._ledger = root / RESULTS_MARKER / "written.jsonl"
        self._placed: dict[str, str] = {}
        shutil.rmtree(self.staging, ignore_errors=True)
        self.staging.mkdir(parents=True)
        lines = self._ledger.read_text("utf-8").split("\n")[:-1] if self._ledger.exists() else []
        # A line that a crash cut short runs into the next one.
        self._ours = {tuple(json.loads(line[line.rindex("\t") :])) for line in lines if "\t" in line}

    def write(self, name: str, data: bytes) -> None:
        (self.staging / name).parent.mkdir(parents=True, exist_ok=True)
        (self.staging / name).write_bytes(data)
        self.place(name)

    def place(self, name: str) -> str:
        """Move a file from the staging folder to its place, in one step. Returns its checksum."""
        staged, target = self.staging / name, self.root / name
        self._placed[name] = checksum(staged)
        self._ours.add((name, self._placed[name]))
        with self._ledger.open("a", encoding="utf-8") as ledger:
            ledger.write(_entry(name, self._placed[name]))
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if target.exists() and not self._is_ours(name):
                spare_names = (target.with_stem(f"{target.stem} (kept {number})") for number in count(1))
                kept = target.rename(next(spare for spare in spare_names if not spare.exists()))
                self.set_aside.append(kept.relative_to(self.root).as_posix())
            staged.replace(target)
        except PermissionError as error:
            raise AcinusError(
                f"{target} cannot be replaced. If it is open in another program, close it and run again."
            ) from error
        return self._placed[name]

    def keep(self, name: str, digest: str | None = None) -> bool:
        """Take a file of an earlier run into this one, if it is still as that run wrote it."""
        found = checksum(self.root / name) if (self.root / name).is_file() else ""
        if (name, found) not in self._ours or digest not in (None, found):
            return False
        self._placed[name] = found
        return True

    def finish(self, keep: Iterable[str] = ()) -> None:
        """Remove what earlier runs wrote and this one did not, so that nothing stale remains."""
        for name in {name for name, _ in self._ours} - self._placed.keys() - set(keep):
            if (self.root / name).resolve().is_relative_to(self.root.resolve()) and self._is_ours(name):
                (self.root / name).unlink()
        (self.staging / "ledger").write_text("".join(_entry(*entry) for entry in self._placed.items()), "utf-8")
        (self.staging / "ledger").replace(self._ledger)
        shutil.rmtree(self.staging)

    def _is_ours(self, name: str) -> bool:
        return (self.root / name).is_file() and (name, checksum(self.root / name)) in self._ours


def _entry(name: str, digest: str) -> str:
    return f"\t{json.dumps([name, digest])}\n"


def check_apart(output: Path, images: Iterable[Path], annotations: Iterable[Path]) -> None:
    """A later run skips results folders, so one must not hold inputs."""
    root = output.resolve()
    if output.exists() and not output.is_dir():
        raise AcinusError(f"{output} is a file. Name a folder for the results.")
    if any(path.parent.resolve().is_relative_to(root) and not _is_simulated(path, root) for path in images):
        raise AcinusError(f"The results folder {output} holds the images. Name a new folder for the results.")
    if any(path.resolve().is_relative_to(root / "annotations") for path in annotations):
        raise AcinusError(f"This run would replace the annotations in {output}. Copy them to another folder first.")


def _is_simulated(image: Path, root: Path) -> bool:
    """The demo keeps its slides with its results."""
    return image.resolve().is_relative_to(root / SIMULATED) and (root / SIMULATED / RESULTS_MARKER).exists()

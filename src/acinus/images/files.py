"""Finding image files, and naming each image once."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from acinus.errors import AcinusError
from acinus.images.formats import dicom
from acinus.images.formats.side_files import side_files
from acinus.images.formats.unread import NOT_READ
from acinus.images.opening import CZI_SIGNATURE, decoder_errors, start_of

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf2", ".tf8")
READ = {
    *TIFF_SUFFIXES, ".jpg", ".jpeg", ".png", ".bmp", ".webp", ".svs", ".ndpi", ".scn", ".mrxs", ".vms", ".vmu",
    ".bif", ".svslide", ".czi", ".dcm", ".avs",
}  # fmt: skip
RESULTS_MARKER = ".acinus"


@dataclass(frozen=True)
class ImageFile:
    name: str  # The path below the input folder.
    path: Path
    scene: int = 0


def find_images(inputs: Sequence[Path]) -> list[ImageFile]:
    """Every image at or below the inputs, once, under a name of its own."""
    depths: dict[Path, int] = {}
    for given in inputs:
        if not given.exists():
            raise AcinusError(f"{given} does not exist.")
        root = Path(os.path.normpath(given.absolute()))
        for path in _walk(root) if root.is_dir() and root.suffix.lower() not in NOT_READ else [root]:
            depths.setdefault(path, max(1, len(path.parts) - len(root.parts)))
    depths = {path: depths[path] for path in _one_file_a_slide(depths)}
    if not depths:
        raise AcinusError(f"No images found in {', '.join(map(str, inputs))}.")
    # Where two inputs hold the same name, the folders above tell them apart.
    while True:
        names = {path: Path(*path.parts[1:][-depth:]).as_posix() for path, depth in depths.items()}
        uses = Counter(name.casefold() for name in names.values())
        clashes = [p for p, name in names.items() if uses[name.casefold()] > 1 and depths[p] < len(p.parts)]
        if not clashes:
            break
        depths.update({path: depths[path] + 1 for path in clashes})
    if len(set(names.values())) < len(names):
        raise AcinusError("Images on different drives have the same path. Copy them into one folder.")
    return [scene for path in sorted(names, key=names.__getitem__) for scene in _scenes(names[path], path)]


def parts_of(file: ImageFile) -> list[Path]:
    """Every file that the image's pixels come from, its own first."""
    others = dicom.series_files(file.path) or side_files(file.path)
    return [file.path, *(path for path in others if path != file.path)]


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if folder.resolve() in above:  # A link that leads back up.
        return
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise AcinusError(f"The folder {folder} cannot be opened: {error.strerror}.") from error
    side_folders = {entry.stem for entry in entries if entry.suffix.lower() == ".mrxs"}
    for entry in entries:
        suffix = entry.suffix.lower()
        if suffix in NOT_READ:
            yield entry
        elif entry.is_dir():
            if entry.name not in side_folders and not os.path.exists(entry / RESULTS_MARKER):  # noqa: PTH110 (never raises)
                yield from _walk(entry, (*above, folder.resolve()))
        elif suffix in READ or (dicom.may_be_dicom(entry) and entry.is_file() and dicom.read_header(entry)):
            yield entry


def _one_file_a_slide(paths: Iterable[Path]) -> list[Path]:
    """A DICOM slide goes by its largest level, and a slide with side files by its index."""
    chosen: dict[tuple[Path, str], tuple[int, Path]] = {}
    sides = set()
    for path in sorted(paths):
        sides.update(side_files(path))
        header = dicom.read_header(path) if dicom.may_be_dicom(path) else None
        if header and header.kind == dicom.INDEX_CLASS:
            continue
        slide = (path.parent, header.series) if header and header.series else (path, "")
        width = header.width if header else 0
        if slide not in chosen or width > chosen[slide][0]:
            chosen[slide] = width, path
    return [path for _, path in chosen.values() if path not in sides]


def _scenes(name: str, path: Path) -> list[ImageFile]:
    try:
        with decoder_errors():
            count = _scene_count(path) if path.suffix.lower() in (*TIFF_SUFFIXES, ".czi") else 1
    except (AcinusError, MemoryError):  # Reported when the image's turn comes.
        count = 1
    if count <= 1:
        return [ImageFile(name, path)]
    return [ImageFile(f"{name}#{scene + 1}", path, scene) for scene in range(count)]


def _scene_count(path: Path) -> int:
    """From headers that are read in Python, so that no damaged file can crash the listing."""
    if start_of(path).startswith(CZI_SIGNATURE):
        from acinus.images.formats.czi_blocks import scene_numbers

        return len(scene_numbers(path))
    from acinus.images.formats.tiff_scenes import scene_count

    return scene_count(path)

"""Which file of regions belongs to which image."""

import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from defusedxml import ElementTree

from acinus.errors import AcinusError
from acinus.images.annotations.imagej import rois_in
from acinus.images.annotations.reading import NAME_ENDINGS
from acinus.images.files import RESULTS_MARKER


def is_unrelated(path: Path) -> bool:
    """A camera's XML or an archive of something else. A damaged file may be annotations, so it has to be reported."""
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                return not rois_in(archive)
        if path.suffix.lower() == ".xml":
            with path.open("rb") as file:
                _, root = next(ElementTree.iterparse(file, ["start"]))
            return "annotation" not in root.tag.casefold()
    except Exception:
        return False
    return False


def _folded(name: str) -> str:
    """macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name).casefold()


def spellings(image_name: str) -> set[str]:
    """The ways to refer to an image: with or without its folders and its extension."""
    name, mark, scene = _folded(image_name).rpartition("#")
    if not (mark and scene.isdigit()):
        name, mark, scene = _folded(image_name), "", ""
    parts = PurePosixPath(name).parts
    tails = {"/".join(parts[start:]) for start in range(len(parts))}
    stems = {tail.rpartition(".")[0] for tail in tails if "." in parts[-1]}
    return {form + mark + scene for form in tails | stems | {stem.removesuffix(".ome") for stem in stems}}


def annotation_files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """Without results folders further down, whose regions nobody drew."""
    paths = sorted(folder.rglob("*"))
    results = {path.parent for path in paths if path.name == RESULTS_MARKER} - {folder}
    named = (path for path in paths if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return [path for path in named if results.isdisjoint(path.parents) and not path.is_dir() and not is_unrelated(path)]


def match_files(folder: Path, image_names: Sequence[str], suffixes: Sequence[str]) -> dict[str, Path]:
    """The file below `folder` that is named after each image. Images without one are left out."""
    if not folder.is_dir():
        raise AcinusError(f"{folder} is not a folder.")
    images = defaultdict(list)
    for name in image_names:
        for spelling in spellings(name):
            images[spelling].append(name)
    matches: dict[str, Path] = {}
    for path in annotation_files(folder, suffixes):
        suffix = path.suffix.lower()
        stem = _folded(path.relative_to(folder).with_suffix("").as_posix())
        named = _images_named(stem, images)
        if not named and suffix in NAME_ENDINGS:
            named = _images_named(NAME_ENDINGS[suffix].sub("", stem), images)
        if not named and (scenes := _images_named(f"{stem}#1", images)):
            raise AcinusError(
                f"{path.name} is named after a file with several scenes. Name it after one, like {scenes[0]}{suffix}."
            )
        if len(named) > 1:
            raise AcinusError(f"{path.name} could belong to {named[0]} or {named[1]}. Name it after one, in full.")
        if named and matches.setdefault(named[0], path) != path:
            raise AcinusError(f"Both {matches[named[0]]} and {path} belong to {named[0]}. Keep one.")
    if not matches:
        example = PurePosixPath(image_names[0]).stem + suffixes[0]
        raise AcinusError(f"No file in {folder} is named after an image, like {example}.")
    return matches


def _images_named(stem: str, images: dict[str, list[str]]) -> list[str]:
    # A file in a subfolder may belong to an image that was given without that folder.
    return images.get(stem) or [name for name in images.get(stem.rpartition("/")[2], []) if "/" not in name]

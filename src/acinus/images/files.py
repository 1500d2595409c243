"""Finding image files, and choosing the reader for each."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from acinus.errors import AcinusError
from acinus.images.source import MAX_PIXELS, Source, check_size

READ = {
    ".tif", ".tiff", ".btf", ".tf8", ".jpg", ".jpeg", ".png", ".bmp", ".webp", ".svs", ".ndpi", ".scn", ".mrxs",
    ".vms", ".vmu", ".bif", ".svslide", ".czi", ".dcm", ".avs",
}  # fmt: skip
NOT_READ = {
    ".vsi": "Olympus VSI", ".lif": "Leica LIF", ".nd2": "Nikon ND2", ".isyntax": "Philips iSyntax",
    ".zvi": "Zeiss ZVI", ".oir": "Olympus OIR", ".qptiff": "Akoya QPTIFF", ".heic": "HEIC", ".kfb": "KFBio",
}  # fmt: skip
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# OpenSlide's names for plain TIFF pyramids, which the TIFF reader decodes several times faster.
PLAIN_TIFF_VENDORS = (None, "aperio", "generic-tiff")
RESULTS_MARKER = ".acinus"

# What tifffile logs about a damaged file reaches the user as an error instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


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
        for path in _walk(root) if root.is_dir() else [root]:
            depths.setdefault(path, max(1, len(path.parts) - len(root.parts)))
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


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if folder.resolve() in above:  # A link that leads back up.
        return
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    side_folders = {entry.stem for entry in entries if entry.suffix.lower() == ".mrxs"}
    for entry in entries:
        if not entry.is_dir():
            if entry.suffix.lower() in READ | NOT_READ.keys():
                yield entry
        elif entry.name not in side_folders and not (entry / RESULTS_MARKER).exists():
            yield from _walk(entry, (*above, folder.resolve()))


def _scenes(name: str, path: Path) -> list[ImageFile]:
    count = 1
    if path.suffix.lower() in (".tif", ".tiff", ".btf", ".tf8", ".czi"):
        try:
            source = open_source(path)
        except AcinusError:  # Reported when the image's turn comes.
            return [ImageFile(name, path)]
        count = source.scenes
        source.close()
    if count == 1:
        return [ImageFile(name, path)]
    return [ImageFile(f"{name}#{scene + 1}", path, scene) for scene in range(count)]


def open_source(path: Path, scene: int = 0) -> Source:
    if path.suffix.lower() in NOT_READ:
        raise AcinusError(
            f"Acinus does not read {NOT_READ[path.suffix.lower()]} files. Export the image as OME-TIFF, "
            "for example with QuPath (File > Export images)."
        )
    with decoder_errors():
        source = _reader_for(path, scene)
    check_size(source.levels[0].width, source.levels[0].height, MAX_PIXELS)
    return source


def _reader_for(path: Path, scene: int) -> Source:
    """By content, since files get renamed. Each library is imported only when a file needs it."""
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"ZISR":
        from acinus.images.czi import CziSource

        return CziSource(path, scene)
    is_tiff = signature in TIFF_SIGNATURES
    if is_tiff or path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        from acinus.images.slide import SlideSource, vendor_of

        if vendor_of(path) not in PLAIN_TIFF_VENDORS:
            return SlideSource(path)
    if is_tiff:
        from acinus.images.tiff import TiffSource

        return TiffSource(path, scene)
    from acinus.images.photo import PhotoSource

    return PhotoSource(path)


@contextmanager
def decoder_errors() -> Iterator[None]:
    """Decoders fail in many ways on a damaged file. To the user they all mean the same."""
    try:
        yield
    except (AcinusError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise AcinusError(f"The file cannot be opened: {error.strerror}.") from error
    except Exception as error:
        raise AcinusError(
            f"The file is truncated, damaged or not an image ({error}). Copy or export it again."
        ) from error

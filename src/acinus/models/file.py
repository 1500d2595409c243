"""A model is one zip file: a JSON card, with an ONNX network, plain arrays, or both. Nothing is unpickled."""

import hashlib
import io
import json
import os
import zipfile
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from acinus.errors import AcinusError
from acinus.images.grid import Array

# ONNX Runtime reports its use to its maker unless told not to, before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

FORMAT_VERSION = 1
MAX_BYTES = 2_000_000_000
MAX_CARD_BYTES = 10_000_000
SHIPPED = Path(__file__).parent / "shipped"


@dataclass(frozen=True, eq=False)
class Model:
    """The card states `kind`, `method`, `mpp`, `classes`, `training_data` and `held_out` scores."""

    card: dict[str, Any]
    onnx: bytes = b""
    arrays: dict[str, Array] = field(default_factory=dict)
    path: Path = Path()  # Of the file that it was loaded from, and that file's checksum.
    sha256: str = ""

    def to_bytes(self) -> bytes:
        members = {"card.json": json.dumps({"format_version": FORMAT_VERSION, **self.card}, indent=1).encode()}
        if self.onnx:
            members["network.onnx"] = self.onnx
        for name, array in self.arrays.items():
            stream = io.BytesIO()
            np.save(stream, array, allow_pickle=False)
            members[f"{name}.npy"] = stream.getvalue()
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, data in members.items():
                archive.writestr(zipfile.ZipInfo(name), data)  # Undated, so equal models are equal files.
        return packed.getvalue()

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.partial")
        partial.write_bytes(self.to_bytes())
        partial.replace(path)

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Tiles are spread over threads instead.
        options.enable_mem_pattern = False  # It would reserve a new block for each size of tile.
        options.log_severity_level = 3
        try:
            return onnxruntime.InferenceSession(self.onnx, options, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise AcinusError("The model's network is damaged. Copy or train it again.") from error

    def predict(self, batch: Array) -> Array:
        output: Array = self._session.run(None, {"input": batch})[0]
        return output


def load_model(path: Path, kind: str) -> Model:
    if not path.is_file():
        raise AcinusError(f"There is no model at {path}.")
    status = path.stat()
    model = _read(path.absolute(), (status.st_mtime_ns, status.st_ctime_ns, status.st_size))
    if model.card.get("kind") != kind:
        raise AcinusError(
            f"{path.name} is a model for {model.card.get('kind')}, but one for {kind} is needed. "
            f"Make one with: acinus train {kind}"
        )
    return model


@lru_cache(maxsize=4)
def _read(path: Path, stamp: tuple[int, ...]) -> Model:
    """`stamp` is part of the cache's key."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise AcinusError(f"{path.name} unpacks to more than the limit of {MAX_BYTES // 10**9} GB.")
            if archive.getinfo("card.json").file_size > MAX_CARD_BYTES:
                raise ValueError(f"its card is over the limit of {MAX_CARD_BYTES // 10**6} MB")
            card = json.loads(archive.read("card.json"))
            if card.pop("format_version") > FORMAT_VERSION:
                raise AcinusError(f"{path.name} is in a newer format than this Acinus reads. Upgrade Acinus.")
            names = archive.namelist()
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
                for name in names
                if name.endswith(".npy")
            }
            network = archive.read("network.onnx") if "network.onnx" in names else b""
            return Model(card, network, arrays, path, checksum(path))
    except AcinusError:
        raise
    except Exception as error:
        raise AcinusError(f"{path.name} is damaged or not an Acinus model ({error}).") from error


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

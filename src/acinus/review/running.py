"""Routes to set up and run a study."""

import tempfile
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Body
from pydantic import BaseModel

from acinus.analyses import SUMMARIES
from acinus.api import run_study
from acinus.errors import AcinusError, disk_errors
from acinus.images.facts import describe_images
from acinus.images.files import find_images
from acinus.report.tables import to_csv
from acinus.review.session import CurrentSession
from acinus.review.workspace import Workspace
from acinus.study.folder import check_apart
from acinus.study.measuring import Progress
from acinus.study.samples import read_samples
from acinus.study.sheets import WORKBOOKS

router = APIRouter()


class SampleRow(BaseModel):
    image: str
    animal: str = ""
    group: str = ""
    mpp: str = ""
    lung_volume_ml: str = ""


class NewStudy(BaseModel):
    folder: str
    output: str
    analysis: str
    model: str = ""
    rows: list[SampleRow]


@router.get("/state")
def state(session: CurrentSession) -> dict[str, Any]:
    return {"open": session.workspace is not None, "analyses": SUMMARIES, "job": session.jobs.status}


@router.post("/cancel")
def cancel(session: CurrentSession) -> None:
    session.jobs.cancel()


@router.get("/folders")
def folders(path: str = "") -> dict[str, Any]:
    """Only the names of folders, to choose from."""
    here = Path(path).expanduser().resolve()
    try:
        inside = sorted(entry.name for entry in here.iterdir() if not entry.name.startswith(".") and entry.is_dir())
    except OSError as error:
        raise AcinusError(f"{here} cannot be opened: {error.strerror}.") from error
    return {"path": str(here), "parent": str(here.parent), "folders": [[name, str(here / name)] for name in inside]}


@router.get("/scan")
def scan(folder: str, session: CurrentSession) -> dict[str, Any]:
    root = Path(folder).expanduser().resolve()
    output = session.output or root.parent / f"{root.name}-results"
    images = [
        {"image": own["image"], "found": own["mpp"], "error": own["error"] or ""} for own in describe_images([root])
    ]
    return {"output": str(output), "images": images}


@router.post("/sheet")
def sheet(
    folder: str, name: str, content: Annotated[bytes, Body(media_type="application/octet-stream")]
) -> list[SampleRow]:
    with tempfile.TemporaryDirectory() as scratch:
        suffix = Path(name).suffix.lower()
        path = Path(scratch) / f"sheet{suffix if suffix in WORKBOOKS else '.csv'}"
        path.write_bytes(content)
        samples = read_samples(path, [file.name for file in find_images([Path(folder).expanduser()])])
    return [
        SampleRow(
            image=image,
            animal=s.animal,
            group=s.group,
            mpp=str(s.mpp or ""),
            lung_volume_ml=str(s.lung_volume_ml or ""),
        )
        for image, s in samples.items()
    ]


@router.post("/run")
def run(study: NewStudy, session: CurrentSession) -> None:
    folder, output = (Path(text).expanduser().resolve() for text in (study.folder, study.output))
    files = find_images([folder])
    check_apart(output, (file.path for file in files), [], None)
    content = to_csv(pd.DataFrame([row.model_dump() for row in study.rows]))

    def work(progress: Progress) -> None:
        with disk_errors(output):
            output.mkdir(parents=True, exist_ok=True)
            # What was typed in is the user's own, so an earlier sheet is never replaced.
            paths = (output / f"samples-{number}.csv" for number in count(1))
            sheet = next(path for path in paths if not path.exists() or path.read_bytes() == content)
            sheet.write_bytes(content)
        run_study(study.analysis, folder, output, samples=sheet, model=study.model or None, progress=progress)
        session.workspace = Workspace(output)

    session.jobs.start(work)

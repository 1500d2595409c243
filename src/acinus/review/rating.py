"""Routes to count fields and grade slides by hand. They never give a name, a group or the program's answer."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, FiniteFloat

from acinus.agreement import agree
from acinus.agreement.ratings import LARGEST_COUNT, PROGRAM, Results
from acinus.analyses.base import Row
from acinus.analyses.mli.guideline import LINE_UM
from acinus.errors import AcinusError
from acinus.images.grid import Box, Grid
from acinus.report.tables import to_csv
from acinus.review.session import CurrentSession, OpenWorkspace, Who, check_revision
from acinus.review.viewing import as_jpeg, as_report
from acinus.review.workspace import Workspace, shuffled_place
from acinus.study.journal import Record, append, read_journal
from acinus.study.measuring import Progress

Task = Literal["counts", "grades"]
FIELD_MPP, FIELD = 0.33, Box(-500, -300, 500, 300)
router = APIRouter()


class Rating(BaseModel):
    who: Who
    revision: int
    item: int
    reason: Literal["", "pleura", "airway", "vessel", "other"] = ""
    count: int | None = Field(None, ge=0, le=LARGEST_COUNT)
    marks: list[FiniteFloat] = Field([], max_length=LARGEST_COUNT)
    grade: FiniteFloat | None = None


def _journal(workspace: Workspace, task: Task) -> Path:
    return workspace.folder / "ratings" / f"{task}.jsonl"


def _fields_folder(workspace: Workspace) -> Path:
    is_guideline = workspace.results.run["settings"].get("protocol") == "guideline"
    return workspace.folder if is_guideline else workspace.folder / "ratings" / "guideline"


def _items(workspace: Workspace, task: Task) -> list[Row]:
    """In one order for all raters, so that those who stop early have rated the same ones."""
    if task == "grades":
        return [{"image": name} for number, name in enumerate(workspace.names, 1) if workspace.entry(number)["size"]]
    if not workspace.fields:
        raise AcinusError("The fields are not prepared yet.")
    return workspace.fields


def _own(workspace: Workspace, task: Task, who: str) -> list[Record]:
    return [
        record for record in read_journal(_journal(workspace, task)) if record["rater"].casefold() == who.casefold()
    ]


def _item(workspace: Workspace, task: Task, index: int) -> Row:
    items = _items(workspace, task)
    if not 0 <= index < len(items):
        raise AcinusError("There is no such item.")
    return items[index]


@router.post("/ratings/fields")
def prepare_fields(session: CurrentSession, workspace: OpenWorkspace) -> None:
    def work(progress: Progress) -> None:
        run, folder = workspace.results.run, _fields_folder(workspace)
        if run["analysis"] != "mli":
            raise AcinusError("Fields are counted for the mean linear intercept. Run that analysis first.")
        if folder != workspace.folder:
            workspace.repeat_run(folder, progress, protocol="guideline", save_masks=False)
        if not (folder / "fields.csv").exists():
            raise AcinusError("No image has room for a guideline, so there is nothing to count.")
        rows = [row for row in Results.read(folder).rows("fields") if row["image"] in workspace.names]
        fields = [
            {"image": r["image"], "field": int(r["field"]), "x_px": r.value("x_px"), "y_px": r.value("y_px")}
            for r in rows
        ]
        workspace.fields = sorted(fields, key=lambda field: shuffled_place(field["image"], field["field"]))

    session.jobs.start(work)


@router.get("/ratings/{task}")
def progress_of(task: Task, who: Who, workspace: OpenWorkspace) -> dict[str, Any]:
    items, own = _items(workspace, task), _own(workspace, task, who)
    latest = {tuple(record["item"].values()): record for record in own}
    answers = {index: latest[key] for index, item in enumerate(items) if (key := tuple(item.values())) in latest}
    return {
        "revision": len(own),
        "total": len(items),
        "answers": {
            index: {key: record[key] for key in ("reason", "count", "marks", "grade")}
            for index, record in answers.items()
        },
        "numbers": [workspace.names.index(item["image"]) + 1 for item in items] if task == "grades" else [],
        "lineShare": LINE_UM / FIELD_MPP / FIELD.width,
    }


@router.get("/ratings/counts/{index}")
def field_picture(index: int, workspace: OpenWorkspace) -> Response:
    field = _item(workspace, "counts", index)
    image = workspace.opened(workspace.names.index(field["image"]) + 1).image
    step = FIELD_MPP / image.scale.x, FIELD_MPP / image.scale.y
    grid = Grid(FIELD_MPP, int(image.width / step[0]), int(image.height / step[1]), step)
    x, y = round(field["x_px"] / step[0]), round(field["y_px"] / step[1])
    box = FIELD.moved(x, y)
    rgb, inside = np.full((box.height, box.width, 3), 128, np.uint8), box.clipped(grid.box)
    rgb[inside.inside(box)] = image.read(grid, inside)
    return as_jpeg(rgb)


@router.post("/ratings/{task}")
def rate(task: Task, rating: Rating, workspace: OpenWorkspace) -> None:
    is_complete = rating.grade is not None if task == "grades" else bool(rating.reason) != (rating.count is not None)
    if not is_complete or rating.who.casefold() == PROGRAM.casefold():
        raise AcinusError(f"Give a grade, a count or a reason to reject, under a name other than {PROGRAM}.")
    with workspace.writing():
        check_revision(rating.revision, len(_own(workspace, task, rating.who)))
        answer = rating.model_dump(include={"reason", "count", "marks", "grade"})
        append(
            _journal(workspace, task),
            rater=rating.who,
            item=_item(workspace, task, rating.item),
            blinded=workspace.blinded,
            **answer,
        )


@router.post("/ratings/{task}/agreement")
def compare(task: Task, workspace: OpenWorkspace) -> None:
    current = {tuple(item.values()) for item in _items(workspace, task)}
    records = [
        record for record in read_journal(_journal(workspace, task)) if tuple(record["item"].values()) in current
    ]
    latest = {(record["rater"].casefold(), *record["item"].values()): record for record in records}
    if not latest:
        raise AcinusError("Nothing has been rated yet.")
    if task == "counts":
        results: Path | None = _fields_folder(workspace)
        rows = [
            {
                "rater": r["rater"],
                **r["item"],
                "verdict": "rejected" if r["reason"] else "accepted",
                "count": r["count"],
            }
            for r in latest.values()
        ]
    else:
        has_grade = any(column.name == "grade" for column in workspace.analysis.columns())
        results = workspace.folder if has_grade else None
        rows = [{"rater": r["rater"], **r["item"], "grade": r["grade"]} for r in latest.values()]
    sheet = _journal(workspace, task).with_suffix(".csv")
    with workspace.writing():
        sheet.write_bytes(to_csv(pd.DataFrame(rows)))
        agree(sheet, sheet.with_name(f"{task}-agreement"), results=results)


@router.get("/agreement/{task}")
def agreement(task: Task, workspace: OpenWorkspace) -> Response:
    path = workspace.folder / "ratings" / f"{task}-agreement" / "report.html"
    if path.is_symlink() or not path.is_file():
        raise AcinusError("There is no agreement report yet.")
    return as_report(path.read_bytes())

"""Routes to look at images and results."""

from typing import Annotated, Any

import cv2
import numpy as np
from fastapi import APIRouter, Body, Response

from acinus.errors import AcinusError
from acinus.images.grid import Array, Box, Grid
from acinus.images.image import Image
from acinus.report.wording import number as in_words
from acinus.review.session import CurrentSession, OpenWorkspace, Who
from acinus.study.corrections import Corrections

TILE_PX = 256
router = APIRouter()


def as_jpeg(rgb: Array) -> Response:
    encoded = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return Response(encoded.tobytes(), media_type="image/jpeg")


def as_report(page: bytes) -> Response:
    """The folder may be someone else's, so nothing in its report may run."""
    policy = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    return Response(page, media_type="text/html", headers={"Content-Security-Policy": policy})


@router.get("/images")
def images(workspace: OpenWorkspace) -> dict[str, Any]:
    listed = []
    for number, name in enumerate(workspace.names, 1):
        entry, corrections = workspace.entry(number), Corrections.of(workspace.folder, name)
        identity = {} if workspace.blinded else {key: entry[key] for key in ("image", "animal", "group")}
        marks = {
            "flagged": entry["flagged"],
            "corrected": bool(corrections.standing),
            "excluded": bool(corrections.exclusion),
        }
        listed.append(
            {
                "number": number,
                "size": entry["size"],
                "mpp": entry["scale"] and entry["scale"]["x"],
                **identity,
                **marks,
            }
        )
    return {
        "title": workspace.analysis.title,
        "analysis": workspace.analysis.name,
        "blinded": workspace.blinded,
        "classes": workspace.analysis.drawable,
        "images": sorted(listed, key=lambda image: not image["flagged"]),
    }


@router.post("/unblind")
def unblind(who: Annotated[Who, Body(embed=True)], workspace: OpenWorkspace) -> None:
    workspace.unblind(who)


@router.post("/update")
def update(session: CurrentSession, workspace: OpenWorkspace) -> None:
    session.jobs.start(workspace.run_again)


@router.get("/report")
def report(workspace: OpenWorkspace) -> Response:
    if workspace.blinded:
        raise AcinusError("The report shows names and groups. Unblind first.")
    path = workspace.folder / "report.html"
    if path.is_symlink() or not path.is_file():
        raise AcinusError("The results folder has no report. Run the study again.")
    return as_report(path.read_bytes())


@router.get("/images/{number}")
def measures(number: int, workspace: OpenWorkspace) -> dict[str, Any]:
    corrections = workspace.corrections(number)
    facts = {
        "revision": len(corrections.records),
        "canUndo": bool(corrections.standing),
        "exclusion": corrections.exclusion,
    }
    try:
        measurement = workspace.measurement(number)
    except AcinusError as error:
        return facts | {"values": [], "overlays": [], "messages": [str(error)]}
    shown = (
        column for column in workspace.analysis.columns() if not column.needs and (column.compared or column.is_text)
    )
    return facts | {
        "values": [(column.name, column.heading, in_words(column.value(measurement.sums))) for column in shown],
        "overlays": [{"title": overlay.title, "legend": overlay.legend} for overlay in measurement.overlays],
        "messages": [flag.message for flag in measurement.flags if flag.serious],
    }


def _tile(image: Image, halvings: int, column: int, row: int) -> tuple[Grid, Box]:
    view = Grid(image.scale.mean, image.width, image.height, (1, 1)).coarser(2 ** min(max(halvings, 0), 20))
    box = Box(column, row, column + 1, row + 1).finer(TILE_PX).clipped(view.box)
    if box.width <= 0 or box.height <= 0:
        raise AcinusError("There is no such tile.")
    return view, box


@router.get("/images/{number}/tiles/{halvings}/{column}/{row}")
def tile(number: int, halvings: int, column: int, row: int, workspace: OpenWorkspace) -> Response:
    image = workspace.opened(number).image
    return as_jpeg(image.read(*_tile(image, halvings, column, row)))


@router.get("/images/{number}/overlays/{index}/{halvings}/{column}/{row}")
def overlay_tile(number: int, index: int, halvings: int, column: int, row: int, workspace: OpenWorkspace) -> Response:
    overlays, (view, box) = (
        workspace.measurement(number).overlays,
        _tile(workspace.opened(number).image, halvings, column, row),
    )
    rgba = (
        overlays[index].paint(view, box)
        if 0 <= index < len(overlays)
        else np.zeros((box.height, box.width, 4), np.uint8)
    )
    return Response(cv2.imencode(".png", cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGRA))[1].tobytes(), media_type="image/png")

"""Routes to correct an image's regions, or to leave it out."""

from typing import Annotated, Any, Literal

import shapely
from fastapi import APIRouter
from pydantic import BaseModel, Field, FiniteFloat, StringConstraints
from shapely.geometry import mapping

from acinus.errors import AcinusError
from acinus.images.annotations.geojson import write_geojson
from acinus.images.regions import Region, valid_area
from acinus.review.session import OpenWorkspace, Who, check_revision
from acinus.review.workspace import Workspace
from acinus.study.corrections import journal_of
from acinus.study.journal import append
from acinus.tissue.classes import MAP_FACTOR
from acinus.tissue.survey import WORKING_UM

Point = tuple[FiniteFloat, FiniteFloat]
# What is left when a region is deleted or rejected. Anything else leaves parenchyma.
UNDERNEATH = {"Necrosis": "Lesion", "Debris": "Lesion", "Fibrosis": "Consolidation", "Parenchyma": "Ignore"}
router = APIRouter()


class Edit(BaseModel):
    who: Who
    revision: int
    action: Literal["draw", "relabel", "accept", "reject", "exclude", "include", "undo"]
    name: str = ""
    points: list[Point] = Field([], max_length=100_000)  # An outline to draw, or one point in a region.
    reason: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)] = ""


def _region_at(workspace: Workspace, number: int, x: float, y: float) -> Region | None:
    hits = [region for region in workspace.measurement(number).outlines if shapely.intersects_xy(region.shape, x, y)]
    return min(hits, key=lambda region: region.shape.area, default=None)


@router.get("/images/{number}/region")
def region(number: int, x: float, y: float, workspace: OpenWorkspace) -> dict[str, Any] | None:
    found = _region_at(workspace, number, x, y)
    return {"name": found.name, "points": shapely.get_coordinates(found.shape.exterior).tolist()} if found else None


@router.post("/images/{number}/edits")
def edit(number: int, edit: Edit, workspace: OpenWorkspace) -> None:
    path = journal_of(workspace.folder, workspace.name(number))
    with workspace.writing():
        check_revision(edit.revision, len(workspace.corrections(number).records))
        append(path, who=edit.who, blinded=workspace.blinded, action=edit.action, **_details(workspace, number, edit))
        # A copy for `acinus train`. The journal is the original, so a crash here loses nothing.
        regions = workspace.corrections(number).regions("draw", "relabel", "reject", "accept")
        path.with_suffix(".partial").write_bytes(write_geojson(_without_overlap(regions)))
        path.with_suffix(".partial").replace(path.with_suffix(".geojson"))
        if not regions:
            path.with_suffix(".geojson").unlink()


def _without_overlap(regions: list[Region]) -> list[Region]:
    """A file of annotations has no order, so each region gives way to the later ones."""
    later, kept = shapely.Polygon(), []
    for own in reversed(regions):
        if not (rest := valid_area(own.shape.difference(later))).is_empty:
            kept.append(Region(own.name, rest))
        later = later.union(own.shape)
    return kept


def _details(workspace: Workspace, number: int, edit: Edit) -> dict[str, Any]:
    if edit.action == "exclude":
        if not edit.reason:
            raise AcinusError("Give the reason for leaving this image out. The report will state it.")
        return {"reason": edit.reason}
    if edit.action in ("include", "undo"):
        return {}
    drawable, image = workspace.analysis.drawable, workspace.opened(number).image
    if not drawable or (edit.action in ("draw", "relabel") and edit.name not in drawable):
        raise AcinusError(f"This analysis has no regions of the class {edit.name!r}.")
    if edit.action == "draw":
        outline = valid_area(shapely.Polygon(edit.points if len(edit.points) > 2 else None))
        name, area = edit.name, outline.intersection(shapely.box(0, 0, image.width, image.height))
    elif len(edit.points) == 1 and (found := _region_at(workspace, number, *edit.points[0])):
        name = {"relabel": edit.name, "accept": found.name, "reject": UNDERNEATH.get(found.name, "Parenchyma")}[
            edit.action
        ]
        # An outline is within a map pixel of its mask, and must cover all of it.
        area = found.shape.buffer(0.7 * MAP_FACTOR * WORKING_UM / image.scale.mean, join_style="bevel")
    else:
        raise AcinusError("There is no region at that place.")
    if not area.area:
        raise AcinusError("That outline encloses nothing of the image.")
    return {"name": name, "geometry": mapping(valid_area(area))}

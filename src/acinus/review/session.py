"""What all routes share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from pydantic import StringConstraints

from acinus.errors import AcinusError
from acinus.review.jobs import Jobs
from acinus.review.workspace import Workspace

Who = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]


@dataclass
class Session:
    output: Path | None = None  # Where a new study's results should go.
    workspace: Workspace | None = None
    jobs: Jobs = field(default_factory=Jobs)


def _session(request: Request) -> Session:
    session: Session = request.app.state.session
    return session


def _workspace(request: Request) -> Workspace:
    if not (workspace := _session(request).workspace):
        raise AcinusError("No study is open yet.")
    return workspace


def check_revision(seen: int, current: int) -> None:
    """Or one tab could undo, or overrule unseen, what another did."""
    if seen != current:
        raise HTTPException(
            409, "Another tab changed this first, so nothing was saved. The page now shows that change."
        )


CurrentSession = Annotated[Session, Depends(_session)]
OpenWorkspace = Annotated[Workspace, Depends(_workspace)]

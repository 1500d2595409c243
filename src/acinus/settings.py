"""Settings are declared once, as fields. Command-line options and the TOML file follow from them."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from acinus.errors import AcinusError


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        try:
            return cls(**{name: str(value) if isinstance(value, Path) else value for name, value in values.items()})
        except ValidationError as error:
            raise AcinusError(" ".join(cls._explain(problem) for problem in error.errors())) from None

    @classmethod
    def _explain(cls, problem: Any) -> str:
        name = str(problem["loc"][0])
        if problem["type"] != "extra_forbidden":
            return f"The setting {name} cannot be {problem['input']!r}: {problem['msg']}."
        similar = difflib.get_close_matches(name, cls.model_fields, 1)
        return f"There is no setting {name!r}." + (f" Did you mean {similar[0]}?" if similar else "")


def setting(default: Any, meaning: str, placeholder: str | None = None, **limits: Any) -> Any:
    """`placeholder` names the value in the command's help."""
    return Field(default, description=meaning, title=placeholder, **limits)


def read_settings_file(path: Path) -> dict[str, Any]:
    """Files that it names are looked for beside it."""
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise AcinusError(f"The settings file {path} cannot be opened: {error.strerror}.") from error
    except ValueError as error:
        raise AcinusError(
            f'{path.name} is not a TOML file in UTF-8 ({error}). Write lines like: protocol = "guideline"'
        ) from error
    settings: dict[str, Any] = {}
    for key, value in values.items():
        name = key.lower().replace("-", "_")
        if name in settings:
            raise AcinusError(f"{path.name} sets {name} twice.")
        is_file_name = isinstance(value, str) and ("." in value or "/" in value or name == "annotations")
        settings[name] = str(path.parent / value) if is_file_name and (path.parent / value).exists() else value
    return settings

"""Command-line options from declared settings."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from acinus.settings import Settings


def add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="an image, or a folder of them")


def add_settings(parser: ArgumentParser, title: str, settings: type[Settings]) -> None:
    """Values stay text, for the settings to check. One that isn't given stays None, so a settings file can set it."""
    group = parser.add_argument_group(title)
    for name, field in settings.model_fields.items():
        shown = "" if field.default is None or field.default is False else f" (default: {field.default})"
        how: dict[str, Any] = {"metavar": field.title}
        if field.annotation is bool:
            how = {"action": "store_true", "default": None}
        elif get_origin(field.annotation) is Literal:
            how = {"choices": get_args(field.annotation)}
        for option in get_args(field.annotation):
            if get_origin(option) is tuple:
                how["nargs"] = len(get_args(option))
        group.add_argument(f"--{name.replace('_', '-')}", help=f"{field.description}{shown}", **how)


def given_settings(given: Namespace, *kinds: type[Settings]) -> dict[str, Any]:
    return {name: value for kind in kinds for name in kind.model_fields if (value := getattr(given, name)) is not None}

"""Optional parts of the installation."""

import sys
from importlib import metadata, util

from acinus.errors import AcinusError


def require(extra: str, *modules: str) -> None:
    """The command names the packages themselves, so it works wherever Acinus was installed from."""
    if missing := [module for module in modules if not util.find_spec(module)]:
        declared = (requirement.partition(";") for requirement in metadata.requires("acinus") or [])
        packages = " ".join(f'"{package.strip()}"' for package, _, marker in declared if extra in marker)
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise AcinusError(f"This needs {missing[0]}. To add it, run: {python} -m pip install {packages}")

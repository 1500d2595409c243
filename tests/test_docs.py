import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import shapely
from faults import finish, start

from acinus import AcinusError
from acinus.api import configure
from acinus.extras import require
from acinus.simulate.study import as_tiff
from acinus.tissue.classes import Compartment

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def test_the_python_examples_run(lobe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("slides").mkdir()
    Path("slides/lobe.tif").write_bytes(as_tiff(lobe[1], 1.0))
    Path("animals.csv").write_text("image,animal,group\nlobe,1,air")
    names = {}
    exec("\n".join(blocks(ROOT / "docs/python.md", "python")), names)
    assert names["study"].animals["lm_um"][0] == pytest.approx(lobe[0].truth.lm_um, rel=0.03)


def test_the_example_of_a_new_analysis_runs(lobe, tmp_path):
    package = shutil.copytree(ROOT / "src/acinus", tmp_path / "acinus")
    (package / "analyses/airways.py").write_text(blocks(ROOT / "docs/architecture.md", "python")[0])
    with (package / "analyses/__init__.py").open("a") as listing:
        listing.write('SUMMARIES["airways"] = "an example"\n')
    (tmp_path / "lobe.tif").write_bytes(as_tiff(lobe[1], 1.0))
    assert finish(start("airways", "lobe.tif", "-o", "out", cwd=tmp_path))[0] == 0
    anatomy = lobe[0].anatomy
    share = shapely.union_all(anatomy.of(Compartment.AIRWAY)).area / anatomy.lobe.intersection(anatomy.frame).area
    assert pd.read_csv(tmp_path / "out/images.csv")["airway_fraction"][0] == pytest.approx(share, rel=0.25)


def test_a_missing_extra_names_a_command_that_adds_it():
    with pytest.raises(AcinusError) as refusal:
        require("cluster", "no_such_module")
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    command = shlex.split(str(refusal.value).partition("run: ")[2], posix=False)
    assert [word.strip('"') for word in command] == [sys.executable, "-m", "pip", "install", *declared["cluster"]]


def test_the_settings_example_is_valid(tmp_path):
    (tmp_path / "lab.toml").write_text(blocks(ROOT / "docs/inputs.md", "toml")[0])
    analysis, options = configure("mli", tmp_path / "lab.toml", {})
    assert (analysis.settings.shrinkage, options.test) == (0.8, "student")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("acinus ") and line.split()[1] not in ("demo", "review"):  # Those need no files.
            status, printed = cli(*shlex.split(line, comments=True)[1:])
            assert (status, printed[:8]) == (2, "acinus: ")  # Only its files are missing.
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            assert anchor in [
                h.lower().replace(" ", "-") for h in re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            ]

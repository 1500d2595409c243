import os
from pathlib import Path

import cv2
import pytest
from hypothesis import settings

from acinus.cli import main
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import field, section
from acinus.simulate.render import Look, render
from acinus.simulate.study import as_tiff

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
cv2.setNumThreads(1)
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def data():
    if "ACINUS_DATA" not in os.environ:
        pytest.skip("needs the folder of real images: set ACINUS_DATA")
    return Path(os.environ["ACINUS_DATA"])


@pytest.fixture(scope="session")
def photo():
    """A simulated field at 0.5 µm a pixel, with its geometry."""
    lung = grow_lung(field((520.0, 400.0)), 35, seed=1)
    return lung, render(lung, 0.5, Look(jpeg_quality=None), seed=1)


@pytest.fixture(scope="session")
def lobe():
    """A simulated lobe at 1 µm a pixel, with its geometry."""
    lung = grow_lung(section((1700.0, 1300.0), seed=4, airways=2, vessels=3, solid_patches=1), 35, seed=4)
    return lung, render(lung, 1.0, Look(artefacts=8), seed=4)


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Six animals with two fields each, a sheet, and each animal's true Lm."""
    root = tmp_path_factory.mktemp("study")
    rows, truths = ["image,animal,group,lung_volume_ml"], {}
    for index, lm_um in enumerate((30, 33, 36, 48, 52, 57)):
        animal, group = f"00{index}", "air" if index < 3 else "smoke"
        lungs = [grow_lung(field((600.0, 500.0)), lm_um, seed=2 * index + n) for n in range(2)]
        (root / "images" / animal).mkdir(parents=True)
        for number, lung in enumerate(lungs):
            (root / "images" / animal / f"{number}.tif").write_bytes(as_tiff(render(lung, 1.0, Look(), seed=1), 1.0))
            rows.append(f"{animal}/{number}.tif,{animal},{group},0.8")
        truths[animal] = 2 / sum(1 / lung.truth.lm_um for lung in lungs)
    (root / "animals.csv").write_text("\n".join(rows))
    return root / "images", root / "animals.csv", truths


@pytest.fixture
def cli(capsys):
    """Runs the command. Returns its exit status and all that it printed."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run

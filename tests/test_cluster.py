"""A real Dask scheduler and worker processes, on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
import tifffile
from faults import finish, on_decoding, start, tables, wait_until
from PIL import Image as Pillow

import acinus
from acinus.models.file import SHIPPED

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class Cluster(ExitStack):
    """Its processes have a working folder of their own, as on another computer."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        folder.mkdir()
        two_tries = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", "contact.json", env=two_tries)
        wait_until(lambda: (folder / "contact.json").exists() and (folder / "contact.json").stat().st_size)
        self.address = json.loads((folder / "contact.json").read_text())["address"]

    def add_worker(self, environment=None):
        options = "--nthreads", "1", "--no-nanny", "--local-directory", str(self.folder)
        return self._start("worker", self.address, *options, env=environment)

    def _start(self, *arguments, **how):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = self.enter_context(subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL, **how))
        self.callback(process.kill)
        return process


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "cluster") as running:
        yield running


@pytest.fixture
def photos(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for animal in study[2]:
        Pillow.fromarray(tifffile.imread(study[0] / animal / "0.tif")).save(f"in/{animal}.png")
    Path("s.csv").write_text("\n".join(["image,animal,group", *(f"{a},{a},{a < '003'}" for a in study[2])]))
    shutil.copy(SHIPPED / "compartments.model", "own.model")
    return "in", "--samples", "s.csv", "--mpp", 1, "--compartments", "own.model"


def test_a_cluster_that_loses_a_worker_gives_the_tables_of_a_local_run(cluster, photos, tmp_path, cli):
    busy, go = (f"pathlib.Path({str(tmp_path / name)!r})" for name in ("busy", "go"))
    doomed = cluster.add_worker(on_decoding(tmp_path / "a", f"{busy}.touch(); time.sleep(100)"))
    # The other waits, or it could finish the study before the first has joined.
    cluster.add_worker(on_decoding(tmp_path / "b", f"while not {go}.exists(): time.sleep(0.01)"))
    run = start("mli", *photos, "-o", "far", "--scheduler", cluster.address)
    wait_until((tmp_path / "busy").exists)
    doomed.kill()
    (tmp_path / "go").touch()
    assert finish(run)[0] == 0
    assert cli("mli", *photos, "-o", "near")[0] == 0
    assert tables(tmp_path / "far") == tables(tmp_path / "near")
    assert len(list(Path("far/overlays").iterdir())) == len(list(Path("near/overlays").iterdir()))

    far, near = (
        acinus.run_study("necrosis", "in", mpp=1, scheduler=address).images for address in (cluster.address, None)
    )
    pd.testing.assert_frame_equal(far, near)


def test_an_image_that_kills_its_workers_gets_a_row(cluster, photos, tmp_path):
    for _ in range(2):
        cluster.add_worker(on_decoding(tmp_path / "a", "os._exit(9)"))
    images = acinus.run_study("mli", "in/000.png", mpp=1, scheduler=cluster.address).images
    assert (images["status"][0], "Each worker that took this image died" in images["message"][0]) == ("failed", True)


@pytest.mark.skipif(sys.platform != "linux", reason="SLURM is for Linux")
def test_the_slurm_example_runs_with_a_stand_in_for_sbatch(photos, tmp_path):
    Path("bin").mkdir()
    Path("bin/sbatch").write_text('#!/bin/sh\nbash "$1" > /dev/null 2>&1 &\necho Submitted batch job $!')
    Path("bin/scancel").write_text("#!/bin/sh\ntrue")
    for program in Path("bin").iterdir():
        program.chmod(0o755)
    example = re.search(r"```python\n(.*?)```", (Path(__file__).parent.parent / "docs/cluster.md").read_text(), re.S)[1]
    Path("example.py").write_text(example.replace('"ib0"', '"lo"').replace("jobs=20", "jobs=1").replace("=8", "=1"))
    Path("in").rename("slides")
    Path("animals.csv").write_text("\n".join(["image,mpp", *(f"00{number},1" for number in range(6))]))
    environment = os.environ | {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([sys.executable, "example.py"], env=environment, check=True, timeout=100)
    assert list(pd.read_csv("results/images.csv")["status"]) == ["ok"] * 6


def test_a_worker_with_another_version_is_refused(cluster, photos, tmp_path, cli):
    package = shutil.copytree(Path(acinus.__file__).parent, tmp_path / "older/acinus")
    (package / "version.py").write_text('__version__ = "0.0.1"\n')
    cluster.add_worker(os.environ | {"PYTHONPATH": str(package.parent)})
    status, printed = cli("mli", *photos, "-o", "far", "--scheduler", cluster.address)
    assert (status, "another version of Acinus" in printed) == (2, True)


def test_a_scheduler_that_dies_or_is_absent_is_named(cluster, photos, tmp_path):
    cluster.add_worker(
        on_decoding(tmp_path / "a", f"pathlib.Path({str(tmp_path / 'busy')!r}).touch(); time.sleep(100)")
    )
    run = start("mli", *photos, "-o", "far", "--scheduler", cluster.address)
    wait_until((tmp_path / "busy").exists)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        absent = start("mli", *photos, "-o", "none", "--scheduler", f"127.0.0.1:{closed.getsockname()[1]}")
        cluster.scheduler.kill()
        (status, printed), (other_status, other_printed) = finish(run), finish(absent)
    assert (status, "stopped" in printed) == (2, True)
    assert (other_status, "No Dask scheduler answers" in other_printed) == (2, True)

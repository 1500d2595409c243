"""Whatever stops a run, finished work and corrections stay, and the user is told."""

import errno
import json
import os
import pickle
import shutil
import signal
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import tifffile
from faults import finish, on_decoding, start, tables, wait_until
from PIL import Image as Pillow
from served import served

import acinus
from acinus.models.file import SHIPPED
from acinus.study.corrections import journal_of
from acinus.study.journal import append
from validation.kills import survives_kills

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals or limits")
# The second of three images. Decoders ignore what follows a PNG's end.
MARK = b"marked"
IF_MARKED = f"if data.endswith({MARK!r}):"


@pytest.fixture(scope="module")
def undisturbed(study, tmp_path_factory):
    root = tmp_path_factory.mktemp("faults")
    (root / "in").mkdir()
    for index in range(3):
        Pillow.fromarray(tifffile.imread(study[0] / f"00{index}/0.tif")).save(root / f"in/{index}.png")
    with (root / "in/1.png").open("ab") as file:
        file.write(MARK)
    append(journal_of(root / "out", "2.png"), who="A", blinded=True, action="include")
    acinus.run_study("mli", root / "in", root / "whole", mpp=1, workers=1)
    return root


@pytest.fixture
def root(undisturbed, tmp_path):
    """Afterwards, the inputs and the corrections must be as they were."""
    root = shutil.copytree(undisturbed, tmp_path / "study")
    before = {path: path.read_bytes() for path in (*root.glob("in/*"), *root.glob("out/corrections/*"))}
    yield root
    assert {path: path.read_bytes() for path in (*root.glob("in/*"), *root.glob("out/corrections/*"))} == before


def command(root, *more):
    return "mli", root / "in", "-o", root / "out", "--mpp", 1, "--workers", 1, *more


def stalled_at_the_second_image(root, **how):
    sign = root / "stalled"
    environment = on_decoding(root / "fault", f"{IF_MARKED} pathlib.Path({str(sign)!r}).touch(); time.sleep(100)")
    process = start(*command(root), env=environment, **how)
    wait_until(lambda: sign.exists() and any(root.glob("out/.acinus/outcomes/*")))
    return process


def assert_resumes(root, cli, kept):
    status, printed = cli(*command(root))
    assert (status, f"not measured again: {kept} image" in printed) == (0, True)
    assert tables(root / "out") == tables(root / "whole")
    return printed


@posix_only
def test_ctrl_c(root, cli):
    process = stalled_at_the_second_image(root, start_new_session=True)
    os.killpg(process.pid, signal.SIGINT)
    status, printed = finish(process)
    assert (status, "Finished work is kept" in printed) == (130, True)
    assert_resumes(root, cli, kept=1)


def test_a_second_run_is_refused_until_the_first_is_killed(root, cli):
    process = stalled_at_the_second_image(root)
    status, printed = cli(*command(root))
    assert (status, "Another run is writing" in printed) == (2, True)
    workers = [child for child in psutil.Process(process.pid).children() if "LokyProcess" in str(child.cmdline())]
    process.kill()
    process.wait()
    process.stdout.close()
    assert len(workers) == 1
    wait_until(lambda: not workers[0].is_running() or workers[0].status() == psutil.STATUS_ZOMBIE, 10)
    assert "was cut short" in assert_resumes(root, cli, kept=1)


def test_runs_killed_at_random_moments_end_with_the_same_tables(study, tmp_path):
    assert survives_kills(study[0], study[1], tmp_path, runs=3) == [True] * 3


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("ctypes.string_at(0)", "worker crashed"),
        pytest.param("ctypes.PyDLL(None).sleep(100)", "decoder hung", marks=posix_only),  # It holds the interpreter.
    ],
)
def test_a_decoder_that_crashes_or_hangs_costs_only_its_image(root, cli, fault, cause):
    limit = 3 if "hung" in cause else 600
    environment = on_decoding(root / "fault", f"{IF_MARKED} {fault}")
    status, printed = finish(start(*command(root, "--read-timeout-s", limit), env=environment))
    assert (status, cause in printed) == (1, True)
    assert list(pd.read_csv(root / "out/images.csv")["status"]) == ["ok", "failed", "ok"]
    assert_resumes(root, cli, kept=2)


def test_a_worker_that_is_killed_once_costs_nothing(root):
    sign = f"pathlib.Path({str(root / 'killed')!r})"
    environment = on_decoding(root / "fault", f"if not {sign}.exists(): {sign}.touch(); os._exit(9)")
    assert finish(start(*command(root, "--workers", 2), env=environment))[0] == 0
    assert (root / "killed").exists()
    assert tables(root / "out") == tables(root / "whole")


def test_an_image_that_changes_while_it_is_measured_is_not_trusted(undisturbed, tmp_path):
    image = shutil.copy(undisturbed / "in/0.png", tmp_path)
    environment = on_decoding(tmp_path / "fault", f"pathlib.Path({image!r}).write_bytes(data + b'more')")
    status, printed = finish(start("mli", image, "-o", tmp_path / "out", "--mpp", 1, env=environment))
    assert (status, "changed while it was measured" in printed) == (1, True)


@posix_only
def test_a_disk_that_is_full_for_a_worker(root, cli):
    import resource

    limit = 20_000, 20_000  # Less than a picture.
    status, printed = finish(start(*command(root), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)))
    assert (status, "could not be written" in printed) == (2, True)
    assert cli(*command(root))[0] == 0
    assert tables(root / "out") == tables(root / "whole")


def test_a_disk_that_fills_during_the_report_leaves_the_earlier_tables_together(root, cli, monkeypatch):
    cli(*command(root, "--shrinkage", 0.8))
    earlier, write = tables(root / "out"), Path.write_bytes

    def fill_up(path, data):
        if path.name == "report.html":
            write(path, data[:100])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        status, printed = cli(*command(root))
    assert (status, "No space left" in printed) == (2, True)
    assert tables(root / "out") == earlier
    assert_resumes(root, cli, kept=3)


def test_a_workbook_that_is_open_in_excel(root, cli, monkeypatch):
    cli(*command(root, "--shrinkage", 0.8))
    replace = Path.replace

    def as_on_windows(path, target):
        if target.name == "results.xlsx":
            raise PermissionError(errno.EACCES, "The process cannot access the file")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        status, printed = cli(*command(root))
    assert (status, "results.xlsx" in printed, "out of date" in printed) == (2, True, True)
    assert tables(root / "out") == tables(root / "whole")
    assert "kept 1" not in assert_resumes(root, cli, kept=3)


def test_a_sheet_in_the_results_folder_is_never_moved_or_removed(root, cli):
    cli(*command(root))
    blank = root / "out/samples-to-fill-in.csv"
    assert cli(*command(root, "--samples", blank))[0] == 0
    sheet = blank.replace(root / "out/animals.csv")
    status, printed = cli(*command(root, "--samples", sheet))
    assert (status, "would replace the sheet" in printed, sheet.exists()) == (2, True, True)


def test_the_record_of_someone_elses_folder_removes_nothing_outside_it(root, cli):
    ledger = root / "whole/.acinus/written.jsonl"
    name, digest = next(json.loads(line) for line in ledger.read_text().splitlines() if "images.csv" in line)
    shutil.copy(root / "whole" / name, root / "mine.csv")
    with ledger.open("a") as file:
        file.write(f"\t{json.dumps(['../mine.csv', digest])}\n")
    assert cli("mli", root / "in", "-o", root / "whole", "--mpp", 1)[0] == 0
    assert (root / "mine.csv").exists()


def test_someone_elses_run_cannot_name_a_cluster_or_a_place_outside(root, cli):
    path = root / "whole/run.json"
    run = json.loads(path.read_text())
    path.write_text(json.dumps(run | {"options": run["options"] | {"scheduler": "not-an-address://"}}))
    with served(root / "whole") as (_, client):
        client.post("api/update").raise_for_status()
        wait_until(lambda: client.get("api/state").json()["job"]["state"] != "running")
        assert "no setting 'scheduler'" in client.get("api/state").json()["job"]["error"]
    path.write_text(json.dumps(run | {"inputs": [run["inputs"][0] | {"image": "../../elsewhere"}]}))
    status, printed = cli("review", root / "whole")
    assert (status, "leads out of the folder" in printed) == (2, True)


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_model_runs_no_code_of_its_maker(photo, tmp_path):
    (tmp_path / "pickled.model").write_bytes(pickle.dumps(MakesAFolder(tmp_path / "ran")))
    shutil.copy(SHIPPED / "classic.model", tmp_path / "zipped.model")
    with zipfile.ZipFile(tmp_path / "zipped.model", "a") as archive, archive.open("more.npy", "w") as member:
        np.save(member, np.array([MakesAFolder(tmp_path / "ran")]), allow_pickle=True)
    for name in ("pickled.model", "zipped.model"):
        with pytest.raises(acinus.AcinusError, match="not an Acinus model"):
            acinus.mli(photo[1], 0.5, compartments=tmp_path / name)
    assert not (tmp_path / "ran").exists()


@posix_only
def test_a_model_that_claims_too_much_is_refused_under_a_memory_cap(root):
    import resource

    with zipfile.ZipFile(root / "big.model", "w") as archive:
        archive.writestr("card.json", "{}")
        archive.writestr("network.onnx", b"")
        archive.getinfo("network.onnx").file_size = 3_000_000_000
    cap = (1_500_000_000,) * 2
    arguments = command(root, "--compartments", root / "big.model")
    status, printed = finish(start(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, cap)))
    assert (status, "limit of 2 GB" in printed) == (2, True)

"""The app's server: who may talk to it, what stays hidden, and what is never lost."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pandas as pd
import pytest
from served import served

import acinus
from acinus.images.annotations.reading import read_annotations
from acinus.study.journal import append, read_journal

SQUARE = [[50, 50], [300, 50], [300, 300], [50, 300]]


@pytest.fixture(scope="module")
def measured(study, tmp_path_factory):
    images, sheet, _ = study
    folder = tmp_path_factory.mktemp("measured")
    acinus.run_study("mli", images, folder, samples=sheet, workers=1)
    return folder


@pytest.fixture
def results(measured, tmp_path):
    return shutil.copytree(measured, tmp_path / "results")


def edit(client, number, revision, action, **details):
    return client.post(
        f"api/images/{number}/edits", json={"who": "A", "revision": revision, "action": action, **details}
    )


def test_only_the_printed_link_gets_in(results):
    with served(results) as (_, client):
        base = client.base_url
        assert base.host == "127.0.0.1"
        assert client.get("api/images").status_code == 200
        assert client.get(base.copy_with(path="/guess/api/images")).status_code == 403
        assert client.get(base.copy_with(path="/")).status_code == 403
        assert client.get("api/images", headers={"Host": f"elsewhere.test:{base.port}"}).status_code == 403
        assert (
            client.post("api/unblind", json={"who": "A"}, headers={"Origin": "http://elsewhere.test"}).status_code
            == 403
        )
        assert client.get("%2e%2e/server.py").status_code == 404
        assert client.get("api/images/13/tiles/0/0/0").status_code == 400
    assert not (results / "corrections").exists()


def test_names_and_groups_are_hidden_until_someone_unblinds_on_the_record(results):
    with served(results) as (_, client):
        shown = "".join(client.get(f"api/{route}").text for route in ("state", "images", "images/1", "report"))
        assert not any(secret in shown for secret in ("smoke", "003", ".tif"))
        client.post("api/unblind", json={"who": "A"}).raise_for_status()
        assert {image["group"] for image in client.get("api/images").json()["images"]} == {"air", "smoke"}
        assert "smoke" in client.get("api/report").text
    assert [record["who"] for record in read_journal(results / "corrections" / "unblinding.log")] == ["A"]


def test_a_second_tab_cannot_overwrite_the_first(results):
    with served(results) as (_, client):
        assert edit(client, 1, 0, "exclude", reason="folded").status_code == 200
        assert edit(client, 1, 0, "draw", name="Airway", points=SQUARE).status_code == 409
        assert client.get("api/images/1").json()["revision"] == 1


def test_two_apps_on_one_folder_cannot_both_make_the_same_step(results):
    with served(results) as (_, one), served(results) as (_, other), ThreadPoolExecutor(2) as pool:
        replies = pool.map(lambda client: edit(client, 1, 0, "draw", name="Airway", points=SQUARE), (one, other))
        assert sorted(reply.status_code for reply in replies) == [200, 409]


def test_a_killed_server_loses_no_saved_edit(results):
    saved = 0
    with served(results) as (process, client), suppress(httpx.TransportError):
        while True:
            edit(client, 1, saved, "draw", name="Airway", points=SQUARE).raise_for_status()
            saved += 1
            if saved == 5:
                threading.Timer(0.05, process.kill).start()
    with served(results) as (_, client):
        revision = client.get("api/images/1").json()["revision"]
        assert saved <= revision <= saved + 1
        assert edit(client, 1, revision, "undo").status_code == 200


def test_a_line_cut_short_by_a_crash_does_not_spoil_the_next(tmp_path):
    path = tmp_path / "journal.jsonl"
    append(path, action="first")
    path.write_bytes(path.read_bytes() + b'{"format_version": 1, "acti')
    append(path, action="second")
    assert [record["action"] for record in read_journal(path)] == ["first", "second"]


def test_corrections_survive_a_rerun_and_are_disclosed(study, measured, results):
    images, sheet, _ = study
    with served(results) as (_, client):
        edit(client, 1, 0, "draw", name="Airway", points=SQUARE).raise_for_status()
        edit(client, 2, 0, "exclude", reason="<b>folded</b>").raise_for_status()
    acinus.run_study("mli", images, results, samples=sheet, workers=1)
    before, after = (pd.read_csv(folder / "images.csv") for folder in (measured, results))
    assert list(after["status"]).count("excluded") == 1
    assert (before["lm_um"] != after["lm_um"]).sum() == 2
    pd.testing.assert_frame_equal(
        pd.read_csv(results / "animals_uncorrected.csv"), pd.read_csv(measured / "animals.csv")
    )
    report = (results / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;folded" in report
    assert "<b>folded" not in report
    (for_training,) = (results / "corrections").rglob("*.geojson")
    assert [(region.name, region.shape.area) for region in read_annotations(for_training)] == [("Airway", 250 * 250)]


def test_a_cancelled_run_writes_no_results_and_can_be_run_again(study, measured, tmp_path):
    images, sheet, _ = study
    rows = pd.read_csv(sheet, dtype=str)[["image", "animal", "group"]].assign(mpp="").to_dict("records")
    run = {"folder": str(images), "output": str(tmp_path), "analysis": "mli", "model": "", "rows": rows}

    def outcome(client):
        while (state := client.get("api/state").json()["job"]["state"]) == "running":
            time.sleep(0.1)
        return state

    with served() as (_, client):
        client.post("api/run", json=run).raise_for_status()
        client.post("api/cancel").raise_for_status()
        assert outcome(client) == "cancelled"
        assert not (tmp_path / "images.csv").exists()
        client.post("api/run", json=run).raise_for_status()
        assert outcome(client) == "done"
    assert pd.read_csv(tmp_path / "animals.csv")["lm_um"].equals(pd.read_csv(measured / "animals.csv")["lm_um"])

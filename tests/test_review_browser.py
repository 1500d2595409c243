"""The app's four journeys, in Chromium."""

import json
import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from served import served

import acinus
from acinus.simulate.study import as_tiff
from acinus.study.journal import read_journal

expect.set_options(timeout=60_000)
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page():
    program = shutil.which("chromium")
    if not program and "CI" not in os.environ:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--disable-background-networking"]
        page = playwright.chromium.launch(executable_path=program, args=flags).new_page(
            viewport={"width": 1366, "height": 768}
        )
        page.set_default_timeout(60_000)
        faults = []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: faults.append("a script ran") or dialog.dismiss())
        yield page
        assert faults == []


@pytest.fixture
def one_lobe(lobe, tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "lobe.tif").write_bytes(as_tiff(lobe[1], 1.0))
    acinus.run_study("mli", tmp_path / "images", tmp_path / "results", workers=1)
    return tmp_path / "images", tmp_path / "results"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def sign(page, name="Rater 1"):
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")


def opened_report(page):
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Open it in a new tab").click()
    return popup.value.locator("body")


def test_run_a_study_and_inspect_it(page, study, tmp_path):
    images, sheet, truths = study
    (tmp_path / "sheet.csv").write_text(sheet.read_text().replace("smoke", MARKUP))
    with served() as (_, client):
        page.goto(str(client.base_url))
        page.get_by_label("Folder of images").fill(str(images))
        press(page, "Use this folder")
        page.locator("input[type=file]").set_input_files(tmp_path / "sheet.csv")
        expect(page.get_by_label("group of 005/1.tif")).to_have_value(MARKUP)
        page.get_by_label("Results folder").fill(str(tmp_path / "results"))
        press(page, "Run")

        expect(page.locator(".viewer.ready")).to_be_visible()
        expect(page.locator(".bar")).to_contain_text("µm")
        first = page.locator("#lm_um").inner_text()
        expect(page.locator("body")).not_to_contain_text(".tif")
        with page.expect_response(lambda response: "/overlays/1/" in response.url and response.ok):
            page.keyboard.press("2")
        page.keyboard.press("o")
        expect(page.get_by_role("button", name="Off")).to_have_attribute("aria-pressed", "true")
        page.keyboard.press("ArrowRight")
        expect(page.locator("#lm_um")).not_to_have_text(first)

        press(page, "Report")
        sign(page)
        expect(opened_report(page)).to_contain_text(MARKUP)
        expect(page.locator(".list")).to_contain_text(MARKUP)
    animals = pd.read_csv(tmp_path / "results" / "animals.csv", dtype={"animal": str})
    assert dict(zip(animals["animal"], animals["lm_um"], strict=True)) == pytest.approx(truths, rel=0.02)


def test_a_drawn_exclusion_gives_the_lm_of_the_command_line(page, one_lobe, tmp_path, cli):
    images, results = one_lobe
    with served(results) as (_, client):
        page.goto(str(client.base_url))
        lm = page.locator("#lm_um")
        before = lm.inner_text()
        page.get_by_label("Class").select_option("Ignore")
        press(page, "Draw")
        for x, y in ((300, 150), (680, 150), (680, 650), (300, 650), (300, 150)):
            page.mouse.move(x, y, steps=3)
            page.mouse.click(x, y, delay=30)
            page.wait_for_timeout(350)  # Or the library takes two clicks for a double click.
        sign(page)
        expect(lm).not_to_have_text(before)
        corrected = lm.inner_text()

        (record,) = read_journal(results / "corrections" / "lobe.tif.jsonl")
        assert (record["who"], record["blinded"]) == ("Rater 1", True)
        feature = {
            "type": "Feature",
            "geometry": record["geometry"],
            "properties": {"classification": {"name": "Ignore"}},
        }
        (tmp_path / "drawn").mkdir()
        (tmp_path / "drawn" / "lobe.geojson").write_text(json.dumps([feature]))
        assert cli("mli", images, "--annotations", tmp_path / "drawn", "-o", tmp_path / "cli")[0] == 0
        from_cli = pd.read_csv(tmp_path / "cli" / "images.csv")["lm_um"][0]
        assert float(corrected) == round(from_cli, len(corrected.partition(".")[2]))

        page.keyboard.press("z")
        expect(lm).to_have_text(before)
        press(page, "Exclude image…")
        page.get_by_label("Why leave this image out?").fill("not inflated")
        page.keyboard.press("Enter")
        expect(page.locator(".side")).to_contain_text("Excluded: not inflated")


def test_two_raters_count_stop_resume_and_compare(page, one_lobe):
    results = one_lobe[1]

    def rate(keys, start=1):
        for number, key in enumerate(keys, start):
            expect(page.locator(".side h2").first).to_contain_text(f"Field {number} of")
            expect(page.get_by_role("button", name="Accept")).to_be_enabled()
            if key == "Enter":
                page.locator("svg.field").click()
            page.keyboard.press(key)
        expect(page.locator(".side")).to_contain_text(f"has rated {start + len(keys) - 1}.")

    with served(results) as (_, client):
        for name, keys, start in (("A", ["3", "p"], 1), ("B", ["4", "p", "2", "5"], 1), ("A", ["Enter", "5"], 3)):
            page.goto(str(client.base_url))
            press(page, "Count by hand")
            sign(page, name)
            rate(keys, start)
        expect(page.locator("body")).not_to_contain_text("lobe")
        press(page, "Agreement report")
        expect(opened_report(page)).to_contain_text("Acinus")

        press(page, "Grade slides")
        sign(page, "A")
        press(page, "2")
        expect(page.locator(".side")).to_contain_text("All done")
    counts = pd.read_csv(results / "ratings" / "counts.csv").fillna(-1)
    assert counts.groupby("rater")["count"].apply(list).to_dict() == {"A": [3, -1, 1, 5], "B": [4, -1, 2, 5]}
    assert [record["grade"] for record in read_journal(results / "ratings" / "grades.jsonl")] == [2]

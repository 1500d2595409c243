"""Time the review app's server on a slide. It needs the development tools, for Chromium.

python -m benchmarks.app SLIDE
"""

import shutil
import subprocess
import sys
import tempfile

import httpx
import numpy as np
from playwright.sync_api import sync_playwright

from acinus.review.viewing import TILE_PX
from benchmarks.timing import seconds_for

ACINUS = [sys.executable, "-m", "acinus"]


def time_the_page(link: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        first_view = seconds_for(lambda: (page.goto(link), page.wait_for_selector(".viewer.ready")))
        print(f"first view {first_view:.2f} s")
        print(f"first numbers {first_view + seconds_for(page.wait_for_selector, '#lm_um'):.2f} s")


def time_the_server(client: httpx.Client) -> None:
    size, random = np.array(client.get("images").json()["images"][0]["size"]), np.random.default_rng(0)

    def tile_with_overlay(overlay: int) -> None:
        halvings = random.integers(0, np.log2(size.max() / TILE_PX))
        place = "{}/{}/{}".format(halvings, *random.integers(0, size) // (TILE_PX << halvings))
        for route in ("tiles", f"overlays/{overlay}"):
            client.get(f"images/1/{route}/{place}").raise_for_status()

    def correct(revision: int) -> None:
        points = (size * (random.uniform(0.3, 0.6, 2) + 0.1 * np.array([[0, 0], [1, 0], [1, 1], [0, 1]]))).tolist()
        edit = {"who": "benchmark", "revision": revision, "action": "draw", "name": "Ignore", "points": points}
        client.post("images/1/edits", json=edit).raise_for_status()
        client.get("images/1").raise_for_status()

    for index, overlay in enumerate(client.get("images/1").json()["overlays"]):
        slowest = np.percentile([seconds_for(tile_with_overlay, index) for _ in range(100)], 95)
        print(f"tile with {overlay['title']}: {1000 * slowest:.0f} ms at the 95th percentile")
    print(f"new numbers after a correction: {max(seconds_for(correct, n) for n in range(5)):.2f} s, the slowest of 5")


def main() -> None:
    with tempfile.TemporaryDirectory() as results:
        subprocess.run([*ACINUS, "mli", sys.argv[1], "-o", results], check=True, stdout=subprocess.DEVNULL)
        with subprocess.Popen([*ACINUS, "review", results], stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                link = server.stdout.readline().split()[1]
                time_the_page(link)
                time_the_server(httpx.Client(base_url=f"{link}api/", timeout=60, trust_env=False))
            finally:
                server.kill()


main()

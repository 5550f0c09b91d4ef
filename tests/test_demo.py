import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

pytest.importorskip("gradio")
playwright = pytest.importorskip("playwright.sync_api")


@pytest.fixture
def server(tmp_path):
    (tmp_path / "temporary").mkdir()
    env = os.environ | {"TMPDIR": str(tmp_path / "temporary"), "GRADIO_SERVER_NAME": "127.0.0.2"}
    command = [Path(sys.executable).with_name("nli-jax"), "demo", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield process, re.search(r"http://[\d.:]+\d", process.stdout.readline())[0]
        finally:
            process.terminate()


@pytest.mark.skipif(not shutil.which("chromium"), reason="no Chromium")
def test_a_photograph_is_dropped_in_edited_and_downloaded(server, example, tmp_path):
    process, address = server
    listening = [c for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"]
    assert {c.laddr.ip for c in listening} == {"127.0.0.1"}
    (tmp_path / "<b>cut.png").write_bytes(example.read_bytes()[:999])
    elsewhere = []

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 950})
        page.set_default_timeout(90_000)
        page.route(
            lambda url: url.startswith("http") and not url.startswith(address),
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        page.goto(address)

        def result(unlike=""):
            picture = page.locator(f'#result img:not([src="{unlike}"])')
            source = picture.get_attribute("src")
            return source, np.asarray(Image.open(io.BytesIO(page.request.get(source).body())), int)

        page.set_input_files("#photograph input[type=file]", tmp_path / "<b>cut.png")
        page.get_by_text("cut.png is truncated").wait_for()
        page.locator("#photograph").get_by_label("Clear").click()
        page.set_input_files("#photograph input[type=file]", example)
        source, plain = result()
        for layer in ("albedo", "shading", "specular"):
            page.locator(f"#{layer} img").wait_for()

        page.get_by_label("number input for Highlights", exact=True).fill("0")
        source, matte = result(source)
        assert (matte <= plain).all() and (plain - matte).max() > 30

        page.locator("#result img").click()
        _, painted = result(source)
        changed = np.abs(painted - matte).max(axis=-1) > 20
        assert 0.01 < changed.mean() < 0.8 * (plain[..., 3] > 0).mean()

        page.get_by_role("button", name="Save at full size").click()
        with page.expect_download() as download:
            page.locator('a[download="still-life-edited.png"]').click()
        saved = np.asarray(Image.open(download.value.path()).convert("RGBA"), int)
        assert np.abs(saved - painted).mean() < 1
        browser.close()

    assert not elsewhere
    assert list(tmp_path.glob("temporary/nli-jax-*/**/*.png"))
    process.terminate()
    process.wait(30)
    assert not list(tmp_path.glob("temporary/nli-jax-*"))

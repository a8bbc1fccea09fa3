"""The explorer as a user meets it: in JupyterLab on loopback, driven through Chromium."""

import base64
import io
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from matplotlib.image import imread

import jaxsing as js

pytestmark = pytest.mark.browser

PATIENCE = 300  # Seconds for any one condition, on a slow and loaded machine.
SIZE = 96
CELLS = [
    f"import jaxsing as js\n\nexplorer = js.Explorer(size={SIZE})\nexplorer",
    "import json\n\nimport matplotlib.pyplot as plt\n\n"
    "plt.plot([0, 1])\n"
    "weights = [js.flatten(n).tolist() for n in (explorer.teacher, explorer.run.students[0])]\n"
    "print('RESULT', json.dumps([*weights, plt.get_backend()]))",
]
QUIET_LAB = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--ServerApp.port_retries=0",
    "--ServerApp.terminals_enabled=False",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


def write_notebook(path):
    cells = [
        {"id": f"cell-{n}", "cell_type": "code", "source": source, "metadata": {}, "outputs": []}
        | {"execution_count": None}
        for n, source in enumerate(CELLS)
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = {"cells": cells, "metadata": kernel, "nbformat": 4, "nbformat_minor": 5}
    path.write_text(json.dumps(notebook))


def private_environment(folder):
    names = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    names += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    folders = {name: folder / name.lower() for name in names}
    for plugin, values in SETTINGS.items():
        path = folders["JUPYTERLAB_SETTINGS_DIR"] / f"@jupyterlab/{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    package = {"PYTHONPATH": str(Path(js.__file__).parent.parent)}
    return environment | package | {name: str(path) for name, path in folders.items()}


@pytest.fixture
def address(tmp_path):
    """Of a notebook in a server of its own."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    write_notebook(tmp_path / "explore.ipynb")
    token, log = secrets.token_hex(), tmp_path / "server.log"
    command = [sys.executable, "-m", "jupyterlab", f"--port={port}", *QUIET_LAB]
    environment = private_environment(tmp_path) | {"JUPYTER_TOKEN": token}
    with log.open("w") as output:
        server = psutil.Popen(
            command, cwd=tmp_path, env=environment, stdout=output, stderr=subprocess.STDOUT
        )
    try:
        for _ in range(5 * PATIENCE):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert not psutil.wait_procs([server], timeout=0.2)[0], "the server ended"
        yield f"http://127.0.0.1:{port}/doc/tree/explore.ipynb?token={token}"
    finally:
        family = [server, *server.children(recursive=True)] if server.is_running() else []
        for process in family[:1]:
            process.terminate()  # It stops its kernel.
        for process in psutil.wait_procs(family, timeout=30)[1]:
            process.kill()
        server.__exit__(None, None, None)
        print(log.read_text())


@pytest.fixture
def page(address):
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "this test needs chromium on the PATH"
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        options = {"args": QUIET_CHROMIUM, "timeout": 1000 * PATIENCE}
        with playwright.chromium.launch(executable_path=chromium, **options) as browser:
            page = browser.new_page(viewport={"width": 1400, "height": 1100})
            page.set_default_timeout(1000 * PATIENCE)
            page.goto(address)
            yield page


def run_cell(page, number):
    cell = page.locator(".jp-CodeCell").nth(number)
    cell.locator(".cm-content").click()
    page.keyboard.press("Control+Enter")
    return cell


def frame(canvas):
    """The pixels in the page, from the top down."""
    url = canvas.evaluate("canvas => canvas.toDataURL()")
    return imread(io.BytesIO(base64.b64decode(url.split(",")[1])))[..., :3]


def wait_for_picture(canvas, twin):
    """Until the page shows, pixel for pixel, what a second explorer draws in this process."""
    twin.figure.savefig(saved := io.BytesIO(), format="png", dpi="figure")
    saved.seek(0)
    expected = imread(saved)[..., :3]
    for _ in range(2 * PATIENCE):
        if np.array_equal(shown := frame(canvas), expected):
            return shown
        canvas.page.wait_for_timeout(500)
    pytest.fail("the page never showed the expected picture")


def test_a_slider_redraws_the_map_and_a_click_follows_that_start(page, tmp_path):
    from playwright.sync_api import expect

    expect(page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]")).to_be_attached()
    cell = run_cell(page, 0)
    status, canvas = cell.get_by_role("status"), cell.locator("canvas").first
    expect(status).to_contain_text("Compiling")
    expect(status).to_contain_text(f"Map of {SIZE} × {SIZE}.")
    with js.Explorer(size=SIZE) as twin:
        first = wait_for_picture(canvas, twin)
        cell.screenshot(path=tmp_path / "first.png")

        slider = cell.locator(".jaxsing-angle2")
        slider.locator(".noUi-handle").hover()
        track = slider.locator(".noUi-base").bounding_box()
        page.mouse.down()
        page.mouse.move(track["x"] + 0.7 * track["width"], track["y"], steps=8)
        page.mouse.up()
        angle = float(slider.locator(".widget-readout").inner_text())
        assert abs(angle - 72) < 10
        twin.controls["angle2"].value = angle
        second = wait_for_picture(canvas, twin)
        half = first.shape[1] // 2
        assert (first != second)[:, :half].any(-1).mean() > 0.05

        ax = twin.figure.axes[0]
        x, y = ax.transData.transform((-1.0, 0.45))
        canvas.click(position={"x": x, "y": len(first) - y}, force=True)
        expect(status).not_to_contain_text("w1 = -0.12,")
        picked = [float(n) for n in re.findall(r"w\d = ([-\d.]+)", status.inner_text())]
        np.testing.assert_allclose(picked, [-1.0, 0.45], atol=2 * 3 / ax.bbox.width)
        twin.pick(*picked)
        third = wait_for_picture(canvas, twin)
        assert (second != third)[:, half:].any(-1).mean() > 0.01
        cell.screenshot(path=tmp_path / "clicked.png")

    cell = run_cell(page, 1)
    printed = cell.locator(".jp-OutputArea-output", has_text="RESULT").inner_text()
    teacher, start, backend = json.loads(printed.removeprefix("RESULT"))
    turned = np.hypot(0.7, 0.4) * np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
    np.testing.assert_allclose(teacher, [0.2, -0.5, 0.5, *turned, 0.3])
    assert start == [0.4, 0.1, picked[0], -0.5, 0.35, picked[1]]
    # The notebook's own figures are still drawn inline.
    assert "inline" in backend
    expect(cell.locator(".jp-RenderedImage img")).to_be_visible()

"""The explorer as a user meets it: in JupyterLab on loopback, driven through Chromium."""

import base64
import contextlib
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
from jaxsing.explore.picture import HEIGHT, MAP_PLACE, RUN_PLACES, WIDTH

pytestmark = pytest.mark.browser

PATIENCE = 300  # Seconds for any one condition, on a slow and loaded machine.
SIZE = 64
CELLS = [
    "import jaxsing as js\n\n"
    f"explorer = js.Explorer(js.guo.table_1_start(), js.guo.teacher(), size={SIZE})\nexplorer",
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
def page(address, tmp_path):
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
            page.screenshot(path=tmp_path / "last.png")


def run_cell(page, number):
    """JupyterLab drops a request that comes while it is still connecting, so this asks again."""
    from playwright.sync_api import TimeoutError

    page.get_by_text("(ipykernel) | Idle").wait_for()
    cell = page.locator(".jp-CodeCell").nth(number)
    begun = cell.locator(".jp-InputPrompt", has_text=re.compile(r"[*\d]"))
    for _ in range(PATIENCE // 20):
        cell.locator(".cm-content").click()
        page.keyboard.press("Control+Enter")
        with contextlib.suppress(TimeoutError):
            begun.wait_for(timeout=20_000)
            return cell
    pytest.fail("the cell never began to run")


def frame(canvas):
    """The pixels in the page, from the top down."""
    url = canvas.evaluate("canvas => canvas.toDataURL()")
    return imread(io.BytesIO(base64.b64decode(url.split(",")[1])))[..., :3]


def wait_for_frame(canvas, is_right):
    for _ in range(PATIENCE):
        if is_right(shown := frame(canvas)):
            return shown
        canvas.page.wait_for_timeout(1000)
    pytest.fail("the page never showed the expected picture")


def pixels_of(points):
    """Where points (w1, w2) lie in the frame, as (column, row)."""
    left, bottom, _, side = MAP_PLACE
    x, y = ((np.asarray(points) + 1.5) / 3 * side).T
    return left + x, HEIGHT - bottom - y


def shows_map(teacher, marked):
    """A test of whether a frame has one colour for each attractor, and the mark in its place."""
    axis = np.linspace(-1.5, 1.5, SIZE)
    basins = js.sweep(js.grid(js.guo.table_1_start(), w1=axis, w2=axis), teacher)
    points = np.asarray(basins.starts.outer).reshape(-1, 2)
    clear = (np.abs(points).max(1) < 1.5) & (np.abs(points - marked).max(1) > 0.1)
    columns, rows = np.array(pixels_of([*points[clear], marked]), int)
    attractors = basins.attractor.ravel()[clear]

    def is_right(shown):
        if shown.shape[:2] != (HEIGHT, WIDTH):
            return False
        *colours, mark = map(tuple, shown[rows, columns])
        pairs = set(zip(colours, attractors, strict=True))
        return mark == (1, 1, 1) and len(pairs) == len(set(colours)) == len(set(attractors))

    return is_right


def test_a_slider_redraws_the_map_and_a_click_follows_that_start(page, tmp_path):
    from playwright.sync_api import expect

    cell = run_cell(page, 0)
    status, canvas = cell.get_by_role("status"), cell.locator("canvas").first
    expect(status).to_contain_text(f"Map of {SIZE} × {SIZE}.")
    wait_for_frame(canvas, shows_map(js.guo.teacher(), [-0.12, -1.08]))

    slider = cell.locator(".jaxsing-angle2")
    slider.locator(".noUi-handle").hover()
    track = slider.locator(".noUi-base").bounding_box()
    page.mouse.down()
    page.mouse.move(track["x"] + 0.65 * track["width"], track["y"], steps=8)
    page.mouse.up()
    angle = float(slider.locator(".widget-readout").inner_text())
    assert abs(angle - 54) < 10
    turned = np.hypot(0.7, 0.4) * np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
    moved = js.MLP([[0.2, -0.5], turned], [0.5, 0.3])
    before = wait_for_frame(canvas, shows_map(moved, [-0.12, -1.08]))

    x, y = pixels_of([-1.0, 0.8])
    canvas.click(position={"x": x, "y": y}, force=True)
    expect(status).not_to_contain_text("w1 = -0.12,")
    picked = [float(n) for n in re.findall(r"w\d = (-?\d+\.?\d*)", status.inner_text())]
    np.testing.assert_allclose(picked, [-1.0, 0.8], atol=0.02)  # Two pixels.
    is_marked = shows_map(moved, picked)

    def shows_new_run(shown):
        new_ink = (shown.max(-1) < 0.3) & (before.max(-1) > 0.9)
        inside = [new_ink[::-1][y : y + high, x : x + wide] for x, y, wide, high in RUN_PLACES]
        return is_marked(shown) and all(panel.sum() > 50 for panel in inside)

    wait_for_frame(canvas, shows_new_run)
    expect(status).to_contain_text("Solved")
    cell.screenshot(path=tmp_path / "clicked.png")

    cell = run_cell(page, 1)
    printed = cell.locator(".jp-OutputArea-output", has_text="RESULT").inner_text()
    teacher, start, backend = json.loads(printed.removeprefix("RESULT"))
    np.testing.assert_allclose(teacher, js.flatten(moved))
    assert start == [0.4, 0.1, picked[0], -0.5, 0.35, picked[1]]
    # The notebook's own figures are still drawn inline.
    assert "inline" in backend
    expect(cell.locator(".jp-RenderedImage img")).to_be_visible()

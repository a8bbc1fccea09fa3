import gc
import json
import queue
import subprocess
import sys
import threading
import weakref
from concurrent.futures import CancelledError

import jax
import numpy as np
import pytest
from ipywidgets.widgets.widget import _instances as open_widgets
from matplotlib import pyplot as plt

import jaxsing as js
from jaxsing.explore import scene

SIZE = 8
PAPER = (js.guo.table_1_start(), js.guo.teacher())


@pytest.fixture
def explorer():
    with js.Explorer(*PAPER, size=SIZE) as explorer:
        yield explorer


def canvas_of(explorer):
    return explorer.widget.children[-1]


def status(explorer):
    return explorer._controls.status.value


def click(explorer, ax, point):
    """Send what the page sends."""
    x, y = ax.transData.transform(point)
    mouse = {"x": x, "y": ax.figure.bbox.height - y, "button": 0, "buttons": 1, "modifiers": []}
    canvas_of(explorer)._handle_message(None, {"type": "button_press", **mouse}, [])


def drawn_map(explorer):
    """The pixels of the map in the frame that the page would get now."""
    return canvas_of(explorer).painted().axes[0].collections[0].get_array()


class Gate:
    """Holds each map back, finished, until the test lets it go."""

    def __init__(self, monkeypatch):
        self.held = queue.Queue()
        monkeypatch.setattr(scene, "sweep", self.sweep)

    def sweep(self, starts, *args, **options):
        basins = js.sweep(starts, *args, **options)
        if basins.size > 1:
            self.held.put((basins, may_go := threading.Event()))
            assert may_go.wait(300)
        return basins

    def next(self, size):
        basins, may_go = self.held.get(timeout=300)
        assert basins.shape == (size, size)
        return may_go.set


def test_sliders_set_the_teacher_and_the_map_is_that_teachers(explorer, teacher):
    assert js.flatten(explorer.teacher).tolist() == js.flatten(teacher).tolist()
    for name, value in {"angle2": 120, "norm2": 2, "w1": -0.4}.items():
        explorer.controls[name].value = value
    turned = js.MLP([[0.2, -0.5], [-1, 3**0.5]], [-0.4, 0.3])
    np.testing.assert_allclose(js.flatten(explorer.teacher), js.flatten(turned), rtol=1e-15)
    axis = np.linspace(-1.5, 1.5, SIZE)
    expected = js.sweep(js.grid(js.guo.table_1_start(), w1=axis, w2=axis), explorer.teacher)
    np.testing.assert_array_equal(explorer.basins.hitting_time, expected.hitting_time)
    assert explorer.run.loss[0] == pytest.approx(float(js.loss(js.guo.table_1_start(), turned)))

    explorer.controls["reset"].click()
    assert js.flatten(explorer.teacher).tolist() == js.flatten(teacher).tolist()
    assert explorer.controls["w1"].value == 0.5


def test_a_teacher_from_code_moves_the_sliders_and_stays_exact(explorer):
    explorer.teacher = own = js.MLP([[0, -12], [0.1, 0.1]], [-7, 0.123456789])
    values = [explorer.controls[name].value for name in ("angle1", "norm1", "w1", "angle2")]
    assert values == [-90, 12, -7, 45]
    assert explorer.teacher is own
    explorer.controls["w1"].value = 1
    assert js.flatten(explorer.teacher).tolist() == [0, -12, 1, 0.1, 0.1, 0.123456789]


def test_a_value_from_code_is_never_clipped(explorer):
    explorer.controls["norm1"].value, explorer.controls["angle1"].value = 5, 270
    np.testing.assert_allclose(explorer.teacher.inner[0], [0, -5], atol=1e-15)
    explorer.controls["up_range"].value = (-20, 1)
    assert explorer.plane["w2"] == (-20, 1)
    with pytest.raises(ValueError, match="norm must be at least 0"):
        explorer.controls["norm1"].value = -1


@pytest.mark.parametrize("point", [(10, -10), (50, -50)])
def test_the_run_bears_out_the_verdict(explorer, point):
    explorer.pick(*point)
    assert explorer.wait().run.outcome == js.Outcome.SOLVED
    assert (
        f"Solved: hitting time {explorer.run.hitting_time:.3g}"
        in explorer.figure.axes[1].get_title()
    )


def test_the_pages_rounding_of_a_slider_is_not_a_move(explorer):
    slider = explorer.controls["norm1"]
    slider.value = 0.123
    slider.value = 0.456
    for rounded in (0.12, 0.46, 0.46):
        slider.set_state({"value": rounded})
        assert np.linalg.norm(explorer.teacher.inner[0]) == pytest.approx(0.456)
    slider.set_state({"value": 0.12})
    assert np.linalg.norm(explorer.teacher.inner[0]) == pytest.approx(0.12)


def test_a_click_follows_that_start_and_keeps_the_map(explorer):
    basins, (map_panel, loss_panel, _) = explorer.basins, explorer.figure.axes
    click(explorer, loss_panel, (10, 1e-3))
    assert explorer.student.outer.tolist() == [-0.12, -1.08]
    click(explorer, map_panel, (1.2, 0.6))  # In the largest channel of the README's map.
    np.testing.assert_allclose(explorer.student.outer, [1.2, 0.6], atol=0.01)
    assert explorer.basins is basins

    _, loss_panel, path_panel = explorer.figure.axes
    assert "Channel: loss 0.0004024" in status(explorer)
    np.testing.assert_array_equal(loss_panel.lines[0].get_ydata(), explorer.run.loss[1:])
    inner, outer = (np.asarray(layer) for layer in jax.tree.leaves(explorer.run.students))
    sign = np.sign(inner[-1, 0] @ inner[-1, 1])
    assert {1: "overlap", -1: "opposite"}[sign] in path_panel.get_title()
    expected = (
        (outer @ [-sign, 1]) / (outer @ [sign, 1]),
        ((inner[:, 1] - sign * inner[:, 0]) ** 2).sum(1) / 2,
    )
    drawn = path_panel.lines[0].get_xydata()
    for point in np.transpose(expected):
        assert np.isclose(drawn, point[None], atol=0).all(1).any()


def test_the_menus_turn_the_plane_about_the_picked_start(explorer):
    explorer.pick(0.25, -0.75)
    explorer.controls["across"].value = "J2_1"
    explorer.controls["up_range"].value = (-1, 0)
    assert explorer.plane == {"J2_1": (-1.5, 1.5), "w2": (-1, 0)}
    assert js.flatten(explorer.basins.starts[0, -1]).tolist() == [0.4, 0.1, 0.25, -1.5, 0.35, 0]
    explorer.controls["up"].value = "J2_1"
    assert list(explorer.plane.items()) == [("w2", (-1, 0)), ("J2_1", (-1.5, 1.5))]
    assert explorer.controls["across"].value == "w2"
    explorer.plane = {"w1": (-9, 9), "J1_2": (0, 1)}
    assert explorer.controls["across_range"].value == (-9, 9)
    explorer.controls["colour"].value = "hitting time"
    times = explorer.basins.hitting_time.T
    np.testing.assert_array_equal(drawn_map(explorer).filled(np.inf), times)


def test_the_map_comes_coarse_first_and_a_superseded_one_is_never_drawn(monkeypatch):
    gate = Gate(monkeypatch)
    with js.Explorer(*PAPER, size=24) as explorer:
        gate.next(8)()
        let_stale_map_go = gate.next(24)
        assert len(drawn_map(explorer)) == 8

        stale = explorer._state.map
        explorer.controls["norm1"].value = 2
        let_coarse_map_go = gate.next(8)
        let_stale_map_go()
        stale.ended.wait()
        assert len(drawn_map(explorer)) == 8
        assert "24 × 24" not in status(explorer)
        let_coarse_map_go()
        gate.next(24)()
        assert explorer.basins.teacher is explorer.teacher
        assert len(drawn_map(explorer)) == 24


def test_the_page_is_asked_again_for_a_result_that_came_during_a_frame(explorer, monkeypatch):
    canvas, sent = canvas_of(explorer.wait()), []
    explorer._map_worker.join()
    explorer._visit_worker.join()
    monkeypatch.setattr(
        canvas, "send", lambda message, **_: sent.append(json.loads(message["data"]))
    )
    monkeypatch.setattr(canvas, "_paint", canvas.refresh)
    canvas.draw()
    assert [message["type"] for message in sent] == ["draw", "binary", "draw"]


def test_no_change_compiles_anything(explorer, caplog):
    titles = {explorer.figure.axes[-1].get_title()}
    jax.config.update("jax_log_compiles", True)  # Its context would not reach other threads.
    try:
        explorer.controls["angle2"].value = 100
        explorer.controls["across"].value = "J1_1"
        explorer.student = js.MLP([[0.4, 0.1], [0.4, 0.11]], [0.3, 0.5])
        titles.add(explorer.figure.axes[-1].get_title())
    finally:
        jax.config.update("jax_log_compiles", False)
    assert len(titles) == 2  # One at each singularity.
    assert not caplog.records


def test_it_says_when_it_compiles_and_shows_errors_as_text(monkeypatch):
    may_fail = threading.Event()

    def failing(*_, **__):
        may_fail.wait()
        raise MemoryError("<b>no room</b>")

    monkeypatch.setattr(scene, "sweep", failing)
    with js.Explorer(*PAPER, size=SIZE) as explorer:
        was_compiling = "Compiling" in status(explorer)
        may_fail.set()
        assert was_compiling
        with pytest.raises(MemoryError, match="no room"):
            explorer.wait()
        explorer._map_worker.join()
        assert "MemoryError: &lt;b&gt;no room&lt;/b&gt;" in status(explorer)
        monkeypatch.undo()
        explorer.pick(0.5, 0.5)
        assert explorer.wait().basins.shape == (SIZE, SIZE)


@pytest.mark.parametrize(
    ("teacher", "student", "options", "title"),
    [
        # A teacher on the singular line itself, and one that is zero.
        ([[0.7, 0.4, 0.5], [0.7, 0.4, 0.3]], [[0.4, 0.1, 0.3], [0.5, 0.3, 0.2]], {}, "overlap"),
        ([[0.2, -0.5, 0], [0.7, 0.4, 0]], [[0.4, 0.1, 0.3], [-0.4, -0.1, 0.2]], {}, "opposite"),
        # Frozen output weights hold w at 0.
        (None, [[0.4, 0.1, 0.5], [-0.4, -0.1, 0.5]], {"rate": (1, 0), "t_end": 10}, "w is 0"),
    ],
)
def test_degenerate_runs_are_drawn(teacher, student, options, title):
    teacher, student = (
        rows and js.MLP(np.array(rows)[:, :2], np.array(rows)[:, 2]) for rows in (teacher, student)
    )
    with js.Explorer(student, teacher or PAPER[1], size=2, **options) as explorer:
        assert title in explorer.figure.axes[-1].get_title()
        assert explorer._repr_mimebundle_()["image/png"]


def test_a_path_through_infinite_z_does_not_squeeze_the_rest(explorer):
    explorer.student = js.MLP([[0.4, 0.1], [0.4, 0.11]], [0.1, -0.3])
    panel = explorer.figure.axes[-1]
    assert np.nanmax(np.abs(panel.lines[0].get_xdata())) > 100
    assert panel.get_xlim() == (-10, 10)


def test_closing_leaves_no_thread_widget_or_figure():
    threads, widgets = set(threading.enumerate()), set(open_widgets)
    with js.Explorer(*PAPER, size=1024) as explorer:
        assert explorer.run.loss[-1] < 1e-12
    assert set(threading.enumerate()) <= threads
    assert set(open_widgets) == widgets
    assert not plt.get_fignums()
    assert explorer.run.loss[-1] < 1e-12
    with pytest.raises(CancelledError, match="closed"):
        explorer.wait()
    with pytest.raises(ValueError, match="closed"):
        explorer.pick(0, 0)
    figure = weakref.ref(canvas_of(explorer).figure)
    del explorer
    gc.collect()
    assert figure() is None


def test_ipympl_does_not_take_over_the_backend():
    code = "import matplotlib as m; m.use('svg')\n"
    code += "import jaxsing.explore.canvas; print(m.get_backend())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "svg"


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "jaxsing.explore.canvas", raising=False)
    monkeypatch.setitem(sys.modules, "ipympl.backend_nbagg", None)
    with pytest.raises(ImportError, match=r"jaxsing\[explore\]"):
        js.Explorer(*PAPER)

import base64
import io

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image

import jaxsing as js
from jaxsing.plot.units import UnitView


def test_frames_are_even_in_log_time_and_show_the_units_where_they_are(run):
    film = run.animate(frames=5)
    np.testing.assert_allclose(film.t, np.geomspace(run.t[1], 6000, 5), rtol=0.02)
    gif = Image.open(io.BytesIO(base64.b64decode(film._repr_html_().split("base64,")[1][:-2])))
    assert gif.n_frames == 5
    plane, bars, curve = film.figure.axes
    for frame, t in enumerate(film.t):
        gif.seek(frame)
        record = np.asarray(run.t).searchsorted(t)
        inner, outer = (np.asarray(a)[record] for a in (run.students.inner, run.students.outer))
        marks = [(plane, inner[0], "#0072B2"), (plane, inner[1], "#D55E00")]
        marks += [(bars, (2, outer[1] / 2), "#D55E00"), (curve, (t, run.loss[record]), "black")]
        for ax, point, colour in marks:
            x, y = ax.transData.transform(np.array(point))
            found = gif.convert("RGB").getpixel((int(x), int(gif.height - y)))
            np.testing.assert_allclose(np.array(found) / 255, to_rgb(colour), atol=0.05)


def test_the_trails_follow_an_escape_that_falls_between_two_records(teacher):
    run = js.flow(js.guo.table_1_start(), teacher, 1e7)
    trails = np.array(run.animate(frames=2).draw_frame(1)[0].get_segments())
    assert np.abs(np.diff(run.students.inner, axis=0)).max() > 0.5
    assert np.abs(np.diff(trails, axis=1)).max() < 0.05
    np.testing.assert_allclose(trails[:, -1], run.final.inner)


def test_a_file_is_written_whole_and_never_replaced_unasked(runs, tmp_path):
    path, film = tmp_path / "run.gif", runs[0].animate(frames=2, fps=4)
    path.write_text("mine")
    with pytest.raises(FileExistsError):
        film.save(path)
    assert path.read_text() == "mine"
    film.save(path, overwrite=True)
    with Image.open(path) as gif:
        assert (gif.n_frames, gif.info["duration"]) == (2, 250)
    with matplotlib.rc_context({"animation.embed_limit": 0.001}):  # As if it were a long film.
        film.save(tmp_path / "run.html")
    assert (tmp_path / "run.html").read_text().count("data:image/png") == 2
    with pytest.raises(ValueError, match=r"must end in one of \.gif"):
        film.save(tmp_path / "run.txt")
    missing = {"animation.ffmpeg_path": str(tmp_path / "ffmpeg")}
    with matplotlib.rc_context(missing), pytest.raises(ValueError, match="needs the program"):
        film.save(tmp_path / "run.mp4")
    assert len(list(tmp_path.iterdir())) == 2


def test_what_cannot_be_filmed_is_named(run, runs, teacher):
    with pytest.raises(ValueError, match="only one run"):
        runs.animate()
    with pytest.raises(ValueError, match="frames must be at least 2"):
        run.animate(frames=1)
    with pytest.raises(ValueError, match="nothing to animate"):
        js.flow(teacher, teacher, 0).animate()


@pytest.mark.parametrize(("units", "inputs"), [(1, 5), (2, 50), (5, 8), (3, 1)])
def test_in_any_dimension_each_unit_of_the_teacher_has_its_own_place(units, inputs):
    inner = np.random.default_rng(0).normal(size=(units, inputs))
    teacher = js.MLP(inner, np.ones(units))
    plane, bars = Figure().subplots(2)
    view = UnitView(plane, bars, js.MLP(inner[None, ::-1], np.ones((1, units))), teacher)
    heads, stars = view.show(0)[2].get_offsets().data, plane.lines[0].get_xydata()
    np.testing.assert_allclose(heads[::-1], stars, atol=1e-12)
    lengths = np.linalg.norm(stars[:, : min(inputs, 2)], axis=1)
    np.testing.assert_allclose(lengths, np.linalg.norm(inner, axis=1))
    assert len(np.unique(stars.round(1), axis=0)) == units

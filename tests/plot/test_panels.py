import numpy as np
import pytest
from matplotlib import pyplot

import jaxsing as js


def test_a_panel_draws_on_the_axes_that_it_is_given_in_the_users_style(run, runs, line):
    results = {
        "distribution": runs.loss[:, -1],
        "fit_history": js.fit(*js.chen.hermite()[:2], 10),
        "line_spectrum": line,
        "plateau_marks": js.plateaus(run),
        "reduced_paths": line,
        "training_error_curve": runs,
    }
    others = {"predicted_against_true", "unit_colour"}
    for name in sorted(set(filter(str.islower, js.plot.__all__)) - others):
        ax = pyplot.Figure().subplots()
        assert getattr(js.plot, name)(results.get(name, run), ax, c="red") is ax
        assert ax.lines[0].get_color() == "red"
    assert not pyplot.get_fignums()


def test_many_runs_are_their_median_in_a_band(runs):
    ax = js.plot.loss_curve(runs)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), np.median(runs.loss[:, 1:], 0))
    t, band = ax.collections[0].get_paths()[0].vertices.T
    np.testing.assert_allclose(np.unique(band[t == 10]), np.percentile(runs.loss[:, -1], [10, 90]))
    assert js.plot.loss_curve(runs[0], ax).lines[1].get_color() != ax.lines[0].get_color()


def test_the_path_is_that_of_eqs_25_and_28(run):
    inner, (w1, w2) = np.asarray(run.students.inner), np.asarray(run.students.outer).T
    h = (inner.sum(1) ** 2).sum(1) / 2
    path, start, end = js.plot.h_z_path(run).lines
    for point in zip((w2 + w1) / (w2 - w1), h, strict=True):
        assert np.isclose(path.get_xydata(), [point], rtol=1e-7, atol=0).all(1).any()
    np.testing.assert_allclose([start.get_ydata()[0], end.get_ydata()[0]], h[[0, -1]])
    np.testing.assert_allclose(js.plot.h_curve(run).lines[0].get_ydata(), h[1:])


def test_the_path_follows_an_escape_that_falls_between_two_saved_times(teacher):
    run = js.flow(js.guo.table_1_start(), teacher, 1e7)
    z, h = js.plot.h_z_path(run).lines[0].get_data()
    assert np.abs(np.diff(js.coordinates(run.students).z)).max() > 1
    assert np.abs(np.diff(z)).max() < 0.2
    on_the_way = js.coordinates(run.at(2_999_700.0), (1, 2), "opposite")
    assert np.hypot(z - float(on_the_way.z), h - float(on_the_way.h)).min() < 0.1


def test_zeros_leave_a_wide_distribution_on_a_logarithmic_axis():
    ax = js.plot.distribution([0, 0, 10, 1e6])
    assert ax.get_xscale() == "log"
    assert ax.lines[0].get_xydata().tolist() == [[10, 50], [10, 75], [1e6, 100]]
    assert js.plot.distribution([0, 1, 2]).get_xscale() == "linear"


def test_a_plateau_from_time_zero_keeps_the_axes_on_the_run(teacher):
    run = js.flow(js.flow(js.guo.table_1_start(), teacher, 6000).final, teacher, 1e4)
    ax = js.plot.plateau_marks(js.plateaus(run), js.plot.loss_curve(run))
    assert ax.patches[0].get_x() == 0
    assert run.t[1] / 10 < ax.get_xlim()[0] < run.t[1]


def test_the_fall_to_a_loss_of_zero_is_drawn(teacher):
    run = js.flow(js.guo.table_1_start(), teacher, 1e7)
    t, loss = js.plot.loss_curve(run).lines[0].get_data()
    assert t[-1] == 1e7
    assert 0 < loss[-1] < 1e-14


@pytest.mark.parametrize("law", ["paper", "corrected"])
def test_the_arrows_point_the_way_that_the_flow_goes(line, teacher, law):
    arrows = js.plot.reduced_paths(line, law=law, through=[(1, 0.1)]).texts
    assert len(arrows) == 4
    for arrow in arrows:
        (z, h), (_, next_h) = arrow.xyann, arrow.xy
        velocity = line.coordinates(z, 1e-3).velocity(teacher)
        assert np.sign(next_h - h) == np.sign(velocity.u @ line.directions[0])


def test_the_spectra_are_the_eigenvalues(run, line, teacher):
    last = [drawn.get_ydata()[-1] for drawn in js.plot.fisher_spectrum(run).lines]
    np.testing.assert_allclose(last, np.linalg.eigvalsh(js.fisher(run.final)), rtol=1e-8)
    ax = js.plot.line_spectrum(line, z_limits=(0, 2))
    expected = np.linalg.eigvalsh(js.hessian(line.student(2.0), teacher))
    np.testing.assert_allclose([d.get_ydata()[-1] for d in ax.lines[:6]], expected, atol=1e-14)
    assert [text.get_text() for text in ax.texts] == ["saddle", "saddle"]


def test_runs_with_no_finite_value_keep_a_distribution_short_of_everything():
    drawn = js.plot.distribution([3, np.inf, 1, np.nan]).lines[0]
    assert drawn.get_xydata().tolist() == [[1, 0], [1, 25], [3, 50]]


def test_bad_arguments_are_named(run, runs, line):
    with pytest.raises(ValueError, match="only one run"):
        js.plot.weight_curves(runs)
    with pytest.raises(TypeError, match="result of sgd"):
        js.plot.training_error_curve(run)
    with pytest.raises(TypeError, match="result of flow"):
        js.plot.fisher_spectrum(runs[0])
    with pytest.raises(TypeError, match="one matplotlib Axes"):
        js.plot.loss_curve(run, pyplot.subplots(2)[1])
    with pytest.raises(ValueError, match="z_limits"):
        js.plot.line_spectrum(line, z_limits=(1, 1))

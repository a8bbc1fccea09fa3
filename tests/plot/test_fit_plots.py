import numpy as np
import pytest

import jaxsing as js
from jaxsing.plot.fit import fit_figure


def test_the_figure_draws_the_whole_history(fit):
    names = ("error", "weight_norm", "rank", "condition")
    for ax, name in zip(fit_figure(fit).axes, names, strict=True):
        expected = [fit.history.iteration, getattr(fit.history, name)]
        np.testing.assert_array_equal(ax.lines[0].get_data(), expected)


def test_the_error_on_test_data_is_that_of_each_iterate(fit):
    x, y = np.random.default_rng(1).normal(size=(9, 2)), np.arange(9.0)
    nets = fit.history.models
    hidden = 1 / (1 + np.exp(-(nets.inner @ x.T + nets.inner_bias[..., None])))
    outputs = (nets.outer[..., None] * hidden).sum(1) + nets.outer_bias[:, None]
    train, test = fit.plot(test=(x, y)).axes[0].lines
    np.testing.assert_allclose(test.get_ydata(), ((outputs - y) ** 2).sum(1))
    assert {"train": train.get_color(), "test": test.get_color()} == js.plot.DATA_COLOURS
    with pytest.raises(ValueError, match=r"y must have shape \(9,\)"):
        fit.test_error(x, y[1:])


def test_a_fit_is_saved_as_its_network(fit, tmp_path):
    js.save(tmp_path / "net", fit)
    np.testing.assert_array_equal(js.load(tmp_path / "net").inner, fit.model.inner)


def test_predictions_share_axes_that_keep_to_the_data():
    ax = js.plot.predicted_against_true([1001, 1002], [1003, 1004])
    assert js.plot.predicted_against_true([1001, 1002], [[1002], [1001]], ax, label="b") is ax
    points = [line for line in ax.lines if line.get_marker() == "o"]
    assert points[0].get_xydata().tolist() == [[1001, 1003], [1002, 1004]]
    assert points[0].get_color() != points[1].get_color()
    assert ax.get_xlim()[0] > 1000


def test_bad_arguments_are_named(fit):
    with pytest.raises(ValueError, match="quantity must be one of"):
        js.plot.fit_history(fit, quantity="loss")
    with pytest.raises(TypeError, match="result of fit"):
        js.plot.fit_history(fit.model)
    with pytest.raises(ValueError, match="same shape"):
        js.plot.predicted_against_true([1, 2], [1])

"""Data on which a careless default goes wrong, each against the function behind the data."""

import pickle

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxsing as js
from jaxsing import Status

X, Y, X_TEST, Y_TEST, HIDDEN = js.chen.hermite(0)


def distance(result, x, truth):
    return np.sqrt(np.mean((result.predict(x) - truth) ** 2))


def test_a_wide_network_learns_a_quick_oscillation():
    x = np.linspace(-1, 1, 400)
    y = np.sin(40 * x) + 0.05 * np.random.default_rng(0).normal(size=400)
    assert distance(js.fit(x, y, 70, restarts=0), x, np.sin(40 * x)) < 0.05


def test_an_outlier_does_not_make_the_fit_wild():
    def truth(x):
        return np.sin(2 * x[:, 0]) + 0.5 * x[:, 1] * x[:, 2]

    generator = np.random.default_rng(4)
    x, x_test = generator.normal(size=(400, 3)), np.random.default_rng(0).normal(size=(2000, 3))
    y = truth(x) + 0.1 * generator.normal(size=400)
    y[0] += 100
    assert distance(js.fit(x, y, 10), x_test, truth(x_test)) < 1.5


@pytest.mark.parametrize("kind", ["grid", "rare", "uneven"])
def test_the_curvature_of_a_long_table_sees_every_kind_of_row(kind):
    generator = np.random.default_rng(0)
    x, weights = generator.uniform(-2, 2, (6000, 2)), None
    if kind == "grid":
        x[:, 1] = np.tile(np.linspace(-2, 2, 30), 200)
    elif kind == "rare":
        x[:, 1] = np.arange(6000) % 1000 == 7
    else:
        weights = generator.lognormal(0, 2, 6000)
    y = np.sin(2 * x[:, 0]) * np.cos(x[:, 1]) + 0.01 * generator.normal(size=6000)
    result = js.fit(x, y, 6, weights=weights, decay=0.1, restarts=0)
    exact = js.fit(x, y, start=result.model, weights=weights, decay=0.1, method="lm")
    assert (result.status, result.iterations < 400) == (Status.CONVERGED, True)
    assert result.error == pytest.approx(exact.error, rel=0.01)


def test_a_short_noisy_table_is_not_interpolated():
    noise = 0.3 * np.random.default_rng(0).normal(size=19)
    assert distance(js.fit(X[:19], X[:19, 0] + noise, HIDDEN), X_TEST, X_TEST[:, 0]) < 0.25


def test_the_search_follows_the_scale_of_targets_that_are_not_standardised():
    assert distance(js.fit(X, Y / 1e3, HIDDEN, standardize=False), X_TEST, Y_TEST / 1e3) < 1e-4


def test_constant_targets_leave_the_others_alone():
    padded = js.fit(X, np.column_stack([Y, np.ones((len(Y), 5))]), HIDDEN)
    assert padded.decay == pytest.approx(js.fit(X, Y, HIDDEN).decay, rel=0.5)


@pytest.mark.parametrize("method", ["auto", "bpwa"])
def test_a_slope_that_is_not_finite_is_a_failure(method):
    result = js.fit(X, Y, 2, method=method, decay=0, activation=lambda a: jnp.maximum(a, 0) ** 0.5)
    assert result.status == Status.DIVERGED


def test_jitter_at_a_minimum_is_no_failure():
    start = js.fit(X, Y, HIDDEN, method="lm", decay=0.01).model
    result = js.fit(X, Y, start=start, method="backprop", decay=0.01)
    assert result.status != Status.DIVERGED


def test_a_data_frame_is_matched_by_name_and_a_fit_can_be_pickled():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 0] > 0})
    result = pickle.loads(pickle.dumps(js.fit(frame, pd.Series(Y), HIDDEN)))
    np.testing.assert_array_equal(result.predict(frame[["b", "a"]]), result.predict(frame))
    assert result.history.rank[-1] > 1
    with pytest.raises(ValueError, match="no column 'b'"):
        result.predict(frame[["a"]])

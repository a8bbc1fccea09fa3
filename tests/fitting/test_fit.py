import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

import jaxsing as js
from jaxsing import Status
from jaxsing.fitting import loop
from jaxsing.network import pace

X, Y, X_TEST, Y_TEST, HIDDEN = js.chen.hermite(0)
START = js.fit(X, Y, HIDDEN, method="elm", init="uniform", standardize=False).model
PLAIN = {"decay": 0, "restarts": 0}
# NIST's Statistical Reference Dataset Rat42, from Ratkowsky (1983).
RAT_X = [9, 14, 21, 28, 42, 57, 63, 70, 79]
RAT_Y = [8.93, 10.8, 18.59, 22.33, 39.35, 56.11, 61.73, 64.62, 67.08]


def squares(result, x=X, y=Y):
    return ((result.predict(x) - y) ** 2).sum()


def features(inner, x=X):
    hidden = scipy.special.expit(x @ inner[:, :-1].T + inner[None, :, -1])
    return np.column_stack([hidden, np.ones(len(x))])


def inner_of(model):
    return np.column_stack([model.inner, model.inner_bias])


def error_of(model, x, y, weights=1):
    return jnp.sum(weights * jnp.sum(((model(x) - y) ** 2).reshape(len(x), -1), 1))


@pytest.mark.parametrize("method", ["auto", "lm"])
@pytest.mark.parametrize("start", [(100, 1, 0.1), (75, 2.5, 0.07)])
def test_rat42_matches_the_certified_values(start, method):
    model = js.MLP([[start[2]]], [start[0]], activation="sigmoid", inner_bias=[-start[1]])
    result = js.fit(RAT_X, RAT_Y, start=model, decay=0, method=method)
    found = [result.model.outer[0], -result.model.inner_bias[0], result.model.inner[0, 0]]
    np.testing.assert_allclose(found, [72.462237576, 2.6180768402, 0.067359200066], rtol=1e-9)
    assert result.error == pytest.approx(8.0565229338, rel=1e-10)
    assert (result.status, result.model.outer_bias) == (Status.CONVERGED, None)


def test_literal_bpwa_is_the_papers_two_phases():
    result = js.fit(X, Y, 3, method="bpwa", init="uniform", rate=1e-4, max_iterations=5)
    inner = inner_of(result.history.models[0])
    assert len(result.history) == 6
    for model, error in zip(result.history.models, result.history.error, strict=True):
        h = features(inner)
        outer = np.linalg.pinv(h) @ Y
        np.testing.assert_allclose(inner_of(model), inner, rtol=1e-8)
        assert error == pytest.approx(((h @ outer - Y) ** 2).sum(), rel=1e-8)
        delta = (Y - h @ outer)[:, None] * (outer * h * (1 - h))[:, :-1]
        inner = inner + 1e-4 * delta.T @ np.column_stack([X, np.ones(len(X))])
    assert result.error == result.history.error.min()


def test_elm_is_linear_least_squares_and_its_history_describes_h():
    result = js.fit(X, Y, HIDDEN, method="elm")
    h = features(inner_of(result.model))
    np.testing.assert_allclose(result.predict(X), h @ np.linalg.lstsq(h, Y)[0], atol=1e-9)
    assert (result.iterations, result.status) == (0, Status.CONVERGED)
    assert result.history.rank.tolist() == [11]
    assert result.history.condition[0] == pytest.approx(np.linalg.cond(h), rel=1e-8)
    twins = js.MLP(
        np.ones((10, 1)), np.ones(10), activation="sigmoid", inner_bias=np.zeros(10), outer_bias=0
    )
    assert js.fit(X, Y, start=twins, method="elm").history.rank.tolist() == [2]


@pytest.mark.parametrize(
    "options",
    [
        {"hidden": 3, "activation": "erf"},
        {"hidden": (3, 2), "activation": "tanh", "output_activation": "sigmoid"},
    ],
)
def test_levenberg_marquardt_follows_trainlm_on_the_autodiff_jacobian(options):
    generator = np.random.default_rng(0)
    x, y, weights = generator.normal(size=(30, 2)), generator.random((30, 2)), generator.random(30)
    settings = {"method": "lm", "weights": weights, "standardize": False}
    history = js.fit(x, y, **options, **settings, max_iterations=6).history
    vector, rebuild = jax.flatten_util.ravel_pytree(history.models[0])
    residual = jax.jit(lambda v: (weights[:, None] ** 0.5 * (rebuild(v)(x) - y)).ravel())
    jacobian, damping, errors = jax.jit(jax.jacfwd(residual)), 1e-3, []
    vector = np.asarray(vector)
    for _ in history.error:
        r, j = np.asarray(residual(vector)), np.asarray(jacobian(vector))
        errors.append(r @ r)
        while True:
            trial = vector - np.linalg.solve(j.T @ j + damping * np.eye(len(vector)), j.T @ r)
            if np.sum(np.square(residual(trial))) < r @ r:
                break
            damping *= 10
        vector, damping = trial, damping / 10
    np.testing.assert_allclose(history.error, errors, rtol=1e-7)


def test_backprop_is_a_plain_optax_loop():
    optimizer, model = optax.adam(0.05), jax.tree.map(lambda leaf: leaf / 1e3, START)
    result = js.fit(
        X, Y, start=model, method="backprop", rate=0.05, standardize=False, max_iterations=9
    )
    state, slope = optimizer.init(model), jax.jit(jax.grad(lambda m: error_of(m, X, Y) / 2))
    step = jax.jit(lambda model, state: optimizer.update(slope(model), state))
    for recorded in result.history.models:
        np.testing.assert_allclose(js.flatten(recorded), js.flatten(model), rtol=1e-8, atol=1e-12)
        change, state = step(model, state)
        model = optax.apply_updates(model, change)


def test_an_optimiser_may_look_at_its_rate():
    def warming(rate):
        return optax.sgd(optax.warmup_cosine_decay_schedule(0, rate, 1, 9))

    model = jax.tree.map(lambda leaf: np.asarray(leaf) / 1e3, START)
    options = {"method": "backprop", "standardize": False, "max_iterations": 2}
    result = js.fit(X, Y, start=model, optimizer=warming, rate=1e-4, **options)
    biases = result.history.models.outer_bias
    expected = [0, -1e-4 * np.sum(np.asarray(model(X)) - Y)]
    np.testing.assert_allclose(np.diff(biases), expected, rtol=1e-7)


@pytest.mark.parametrize(
    "options",
    [
        {"hidden": 3, "activation": jnp.sin, "inner_bias": False, "outer_bias": False},
        {"hidden": (3, 3), "activation": "tanh"},
        {"hidden": 3, "output_activation": "sigmoid"},
    ],
)
def test_auto_ends_where_the_autodiff_gradient_of_its_objective_vanishes(options):
    generator = np.random.default_rng(1)
    x, y, weights = generator.normal(size=(30, 2)), generator.random((30, 2)), generator.random(30)
    result = js.fit(x, y, **options, weights=weights, decay=0.01, restarts=0, standardize=False)

    def objective(model):
        bias = getattr(model, "top", model).outer_bias
        squares = sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(model) if leaf is not bias)
        return error_of(model, x, y, weights) + 0.01 * squares

    assert result.error == pytest.approx(float(error_of(result.model, x, y, weights)))
    slope = jax.jit(jax.grad(objective))(result.model)
    assert max(np.abs(leaf).max() for leaf in jax.tree.leaves(slope)) < 5e-3
    assert result.status == Status.CONVERGED


def test_bpwa_inverts_an_output_activation_on_the_targets():
    y = scipy.special.expit(Y - 1)
    result = js.fit(X, y, HIDDEN, method="elm", output_activation="sigmoid")
    h = features(inner_of(result.model.top))
    expected = scipy.special.expit(h @ np.linalg.lstsq(h, Y - 1)[0])
    np.testing.assert_allclose(result.predict(X), expected, atol=1e-9)
    assert result.error == pytest.approx(squares(result, y=y))


@pytest.mark.parametrize("method", ["auto", "bpwa", "lm"])
@given(st.integers(0, 2**31))
def test_the_error_never_rises(method, seed):
    start = js.fit(X, Y, HIDDEN, method="elm", seed=seed).model
    result = js.fit(X, Y, start=start, method=method, max_iterations=30, **PLAIN)
    errors = result.history.error
    # The objective of "auto" includes its guard on the output weights.
    assert (np.diff(errors) <= (2e-2 if method == "auto" else 1e-12) * errors[1:]).all()
    assert result.error == pytest.approx(squares(result), rel=1e-6)
    assert result.error < errors[0]


def test_the_defaults_generalise_on_hermite_and_solve_xor():
    problems = [js.chen.hermite(seed) for seed in range(20)]
    assert np.mean([squares(js.fit(x, y, k), tx, ty) for x, y, tx, ty, k in problems]) < 0.2
    x, y, *_ = js.chen.xor()
    assert max(result.error for result in js.fit(x, y, 2, seed=range(30))) < 0.01


def test_the_defaults_fit_no_noise_and_all_of_a_clean_signal():
    noise = np.random.default_rng(0).normal(size=len(X))
    assert js.fit(X, noise, HIDDEN).predict(X_TEST).std() < 0.2
    assert np.abs(js.fit(X_TEST, Y_TEST, HIDDEN).predict(X_TEST) - Y_TEST).max() < 1e-3


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e8, 0), (1e-8, 0), (1, 1e6), (1e-3, -1e3), (1e90, 0)]
)
def test_the_units_of_the_data_do_not_matter(scale, shift):
    expected = js.fit(X, Y, HIDDEN).predict(X_TEST)
    result = js.fit(X * scale + shift, Y * scale + shift, HIDDEN)
    found = (result.predict(X_TEST * scale + shift) - shift) / scale
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_constant_columns_duplicate_rows_and_more_units_than_rows():
    x = np.column_stack([X, np.full(len(X), 0.1)])
    result = js.fit(x, Y, HIDDEN)
    assert squares(result, np.column_stack([X_TEST, 1e3 * X_TEST]), Y_TEST) < 0.4
    assert squares(js.fit(X[:3], Y[:3], HIDDEN), X[:3], Y[:3]) < 1e-4
    np.testing.assert_allclose(js.fit(X, 0 * Y + 0.7, HIDDEN).predict(X_TEST), 0.7, rtol=1e-14)
    x, y = X[:24], Y[:24]
    once, repeated = js.fit(x, y, HIDDEN), js.fit(np.repeat(x, 4, 0), np.repeat(y, 4), HIDDEN)
    np.testing.assert_allclose(repeated.predict(X_TEST), once.predict(X_TEST), atol=0.05)


def test_a_weight_counts_as_that_many_rows():
    counts = np.arange(len(X)) % 3
    start = js.fit(X, Y, HIDDEN, method="elm").model
    options = {"start": start, "method": "bpwa", "max_iterations": 3}
    weighted = js.fit(X, Y, weights=counts, **options)
    repeated = js.fit(np.repeat(X, counts, 0), np.repeat(Y, counts), **options)
    np.testing.assert_allclose(weighted.history.error, repeated.history.error, rtol=1e-7)


def test_a_goal_stops_the_fit_and_a_failure_is_reported():
    reached = js.fit(X, Y, HIDDEN, goal=0.9)
    assert (reached.status, reached.error <= 0.9 < reached.history.error[-2]) == (Status.GOAL, True)
    assert js.fit(X, Y, HIDDEN, goal=1e-9, max_iterations=3).status == Status.MAX_ITERATIONS
    for rate in (1.0, 1e200):
        failed = js.fit(X, 100 * Y, start=START, method="bpwa", rate=rate, max_iterations=50)
        assert failed.status == Status.DIVERGED
        assert failed.error == pytest.approx(squares(failed, y=100 * Y), rel=1e-4)


def test_seeds_stretches_and_nearby_sizes_change_nothing_and_compile_nothing(monkeypatch):
    alone = js.fit(X, Y, HIDDEN, seed=4, max_iterations=300, **PLAIN)
    programs, calls = loop._program.cache_info().misses, []
    js.fit(X[:-3], Y[:-3], HIDDEN, **PLAIN)
    js.fit(X, Y, HIDDEN, weights=np.arange(100) % 3 > 0, **PLAIN)  # A fold.
    assert loop._program.cache_info().misses == programs
    monkeypatch.setattr(loop, "_FIRST_STRETCH", 1)
    monkeypatch.setattr(pace, "_STRETCH_SECONDS", 0)
    watch = {"progress": lambda *seen: calls.append(seen), "max_iterations": 300}
    together = js.fit(X, Y, HIDDEN, seed=[9, 4, 2], **watch, **PLAIN)
    np.testing.assert_array_equal(together[1].history.error, alone.history.error)
    assert calls[-1][0] > alone.iterations


def test_a_long_history_is_thinned_and_keeps_both_ends():
    result = js.fit(X, Y, HIDDEN, method="backprop", max_iterations=5001)
    assert result.history.iteration.tolist() == [*range(0, 5001, 8), 5001]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": np.where(np.arange(100)[:, None] == 7, np.nan, X)}, r"x\[7, 0\] is nan"),
        ({"y": Y[:-1]}, "same number of rows"),
        ({"y": ["a"] * 100}, "y must hold real numbers"),
        ({"x": np.zeros((0, 1))}, "x must have shape"),
        ({"hidden": None}, "fit needs hidden"),
        ({"hidden": (3, 0)}, "hidden must be at least 1"),
        ({"hidden": 10**7, "method": "lm"}, "would need"),
        ({"method": "adam"}, "method must be one of"),
        ({"activation": "swish"}, "activation must be one of"),
        ({"activation": jnp.log, "method": "lm"}, "not finite at the start"),
        ({"output_activation": "sigmoid"}, "output_activation only from"),
        ({"output_activation": jnp.sin}, "must be increasing"),
        ({"rate": 0.1}, "rate and optimizer are for"),
        ({"method": "bpwa", "rate": 0.1, "optimizer": optax.sgd(1)}, "rate cannot change"),
        ({"method": "bpwa", "optimizer": "adam"}, "must be an optax optimiser"),
        ({"method": "backprop", "optimizer": abs}, "must be an optax optimiser"),
        ({"method": "lm", "restarts": 2}, "restarts is for"),
        ({"weights": -np.ones(100)}, "must not be negative"),
        ({"weights": np.ones(3)}, "one entry for each"),
        ({"decay": -1}, "decay must be at least 0"),
        ({"start": START, "hidden": 4}, r"start has hidden = \(10,\)"),
        ({"start": START, "init": "uniform"}, "init must be"),
        ({"seed": -1}, "seed must be at least 0"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError, MemoryError), match=message):
        js.fit(**{"x": X, "y": Y, "hidden": HIDDEN, **arguments})


def test_the_singular_coordinates_refuse_another_activation(teacher):
    with pytest.raises(ValueError, match="this needs 'erf'"):
        js.coordinates(js.MLP(teacher.inner, teacher.outer, activation="tanh"))

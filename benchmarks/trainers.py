"""Other least-squares solvers, each stopped as soon as it reaches a given training error.

A trainer takes x with a column of ones, y as columns, the flat start and the goal. It says whether
it got there.
"""

import time
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import lineax
import numpy as np
import optimistix
import scipy.optimize
import scipy.special

import jaxsing as js

MOST_TRIALS = 2000
MOST_SECONDS = 20.0


def flat_start(model: js.MLP) -> np.ndarray:
    """The hidden layer and then the output layer, each with its biases last."""
    outer = np.reshape(model.outer, (model.units, -1)).T
    layers = [(model.inner, model.inner_bias), (outer, np.ravel(model.outer_bias))]
    return np.concatenate([np.column_stack(layer).ravel() for layer in layers])


def _layers(weights: Any, x: Any, y: Any) -> tuple[Any, Any]:
    units = (len(weights) - y.shape[1]) // (x.shape[1] + y.shape[1])
    cut = units * x.shape[1]
    return weights[:cut].reshape(units, -1), weights[cut:].reshape(y.shape[1], -1)


class _Finished(Exception):
    """SciPy's Levenberg–Marquardt has no other way to be stopped."""


def scipy_lm(x: np.ndarray, y: np.ndarray, start: np.ndarray, goal: float) -> bool:
    """`least_squares(method="lm")`, with the exact Jacobian by hand."""
    (rows, outputs), deadline = y.shape, time.perf_counter() + MOST_SECONDS

    def residual(weights: np.ndarray) -> np.ndarray:
        inner, outer = _layers(weights, x, y)
        miss = (scipy.special.expit(x @ inner.T) @ outer[:, :-1].T + outer[:, -1] - y).ravel()
        if miss @ miss <= goal or time.perf_counter() > deadline:
            raise _Finished(miss @ miss <= goal)
        return miss

    def jacobian(weights: np.ndarray) -> np.ndarray:
        inner, outer = _layers(weights, x, y)
        hidden = scipy.special.expit(x @ inner.T)
        slope = (hidden * (1 - hidden))[:, None] * outer[None, :, :-1]
        features = np.column_stack([hidden, np.ones(rows)])
        parts = [
            slope[..., None] * x[:, None, None],
            np.eye(outputs)[None, :, :, None] * features[:, None, None],
        ]
        return np.concatenate([part.reshape(rows * outputs, -1) for part in parts], axis=1)

    limits = {"ftol": 1e-14, "xtol": 1e-14, "gtol": 1e-14, "max_nfev": MOST_TRIALS}
    try:
        # Unit scales, as in the other entrants, reach more of the goals than SciPy's default.
        scipy.optimize.least_squares(residual, start, jacobian, method="lm", x_scale=1.0, **limits)
    except _Finished as finished:
        return bool(finished.args[0])
    return False


class _UntilGoal(optimistix.LevenbergMarquardt):
    def terminate(self, fn: Any, y: Any, args: Any, options: Any, state: Any, tags: Any) -> Any:
        stop, result = super().terminate(fn, y, args, options, state, tags)
        reached = ~state.first_step & (2 * state.f_info.as_min() <= args[-1])
        return stop | reached, result


def _residual(weights: Any, args: tuple) -> Any:
    x, y, _ = args
    inner, outer = _layers(weights, x, y)
    return jax.nn.sigmoid(x @ inner.T) @ outer[:, :-1].T + outer[None, :, -1] - y


@eqx.filter_jit
def _optimistix_lm(x: Any, y: Any, start: Any, goal: Any, trials: int) -> Any:
    solver = _UntilGoal(1e-14, 1e-14, linear_solver=lineax.Normal(lineax.Cholesky()))
    solution = optimistix.least_squares(
        _residual, solver, start, (x, y, goal), max_steps=trials, throw=False
    )
    return (_residual(solution.value, (x, y, goal)) ** 2).sum() <= goal


def optimistix_lm(x: np.ndarray, y: np.ndarray, start: np.ndarray, goal: float) -> bool:
    """optimistix's `LevenbergMarquardt`, jitted, with Cholesky's method on the normal equations."""
    # It cannot be stopped by the clock, so its trials are limited to about that much arithmetic.
    trials = int(min(MOST_TRIALS, MOST_SECONDS * 5e10 / (y.size * len(start) ** 2)))
    return bool(_optimistix_lm(x, y, start, jnp.asarray(goal), trials))

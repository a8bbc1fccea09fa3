"""The peers' right-hand sides: each rule in closed form, as directly as it can be written."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

import jaxsing as js

_SCALE = 2 / math.pi
_DAMPING, _RIDGE = 1e-6, 5e-14  # Those of jaxsing's rules.


class System(NamedTuple):
    """An ODE, and the maps between its state and a flat vector of weights."""

    field: Callable[[Any], Any]
    state: Callable[[Any], Any] = lambda weights: weights
    weights: Callable[[Any], Any] = lambda state: state


def make_system(rule: str, teacher: js.MLP, numpy: Any) -> System:
    """The flow under `rule`, in NumPy or in `jax.numpy`."""
    if teacher.activation != "erf":
        return System(_relu(teacher, numpy) if teacher.activation == "relu" else _ours(teacher))
    t, v, n = numpy.asarray(teacher.inner), numpy.asarray(teacher.outer), teacher.inputs

    def pair_up(inner: Any) -> tuple[Any, ...]:
        units = numpy.concatenate([inner, t])
        norms = 1 + (units * units).sum(1)
        own = norms[: len(inner), None]
        overlap, product = inner @ units.T, own * norms[None]
        angle = _SCALE * numpy.arcsin(overlap / numpy.sqrt(product))
        return units, own, overlap, product - overlap**2, angle

    def gradient(inner: Any, outer: Any, pairs: tuple[Any, ...]) -> Any:
        """The paper's eqs. (15) and (16)."""
        units, own, overlap, determinant, angle = pairs
        signed = numpy.concatenate([outer, -v])
        weight = _SCALE * signed[None] / numpy.sqrt(determinant)
        pull = weight @ units - (weight * overlap).sum(1, keepdims=True) / own * inner
        return numpy.concatenate([outer[:, None] * pull, (angle @ signed)[:, None]], axis=1)

    def fisher(inner: Any, outer: Any, pairs: tuple[Any, ...]) -> Any:
        k, own = len(inner), pairs[1][:, :, None]
        overlap, determinant, angle = (part[:, :k, None] for part in pairs[2:])
        across = inner[None] - overlap / own * inner[:, None]
        weight = _SCALE * outer[:, None, None] / numpy.sqrt(determinant)
        both = (
            numpy.eye(n)[None, None]
            - (inner[:, None] / own)[..., None] * inner[:, None, None]
            - (own / determinant * across)[..., None] * across[:, :, None]
        ) * (weight * outer[None, :, None])[..., None]
        mixed = weight * across
        top = numpy.concatenate([both, mixed[..., None]], axis=3)
        bottom = numpy.concatenate([mixed.swapaxes(0, 1), angle], axis=2)[:, :, None]
        return numpy.concatenate([top, bottom], axis=2).swapaxes(1, 2).reshape(k * (n + 1), -1)

    def descend(vector: Any) -> Any:
        rows = vector.reshape(-1, n + 1)
        point = (rows[:, :-1], rows[:, -1], pair_up(rows[:, :-1]))
        force = -gradient(*point).ravel()
        if rule == "gradient":
            return force
        return numpy.linalg.solve(fisher(*point) + _DAMPING * numpy.eye(len(force)), force)

    def project(state: Any) -> tuple[Any, Any, tuple[Any, ...]]:
        inner = state.reshape(-1, n)
        k, pairs = len(inner), pair_up(inner)
        overlaps = pairs[-1][:, :k] + _RIDGE * numpy.eye(k)
        return inner, numpy.linalg.solve(overlaps, pairs[-1][:, k:] @ v), pairs

    if rule != "bpwa":
        return System(descend)
    return System(
        lambda state: -gradient(*project(state))[:, :-1].ravel(),
        lambda weights: weights.reshape(-1, n + 1)[:, :-1].ravel(),
        lambda state: numpy.column_stack(project(state)[:2]).ravel(),
    )


def _relu(teacher: js.MLP, numpy: Any) -> Callable[[Any], Any]:
    """From Cho and Saul's arc-cosine kernel."""
    t, v = numpy.asarray(teacher.inner), numpy.asarray(teacher.outer)

    def descend(vector: Any) -> Any:
        rows = vector.reshape(-1, teacher.inputs + 1)
        inner, outer = rows[:, :-1], rows[:, -1]
        units, signed = numpy.concatenate([inner, t]), numpy.concatenate([outer, -v])
        lengths = numpy.sqrt((units * units).sum(1))
        own = lengths[: len(inner), None]
        cosine = numpy.clip(inner @ units.T / (own * lengths[None]), -1 + 1e-16, 1 - 1e-16)
        open_angle, sine = math.pi - numpy.arccos(cosine), numpy.sqrt(1 - cosine**2)
        pull = (open_angle * signed[None]) @ units + (sine @ (signed * lengths))[
            :, None
        ] * inner / own
        gradient = [outer[:, None] * pull, (pull * inner).sum(1, keepdims=True)]
        return numpy.concatenate(gradient, axis=1).ravel() / (-2 * math.pi)

    return descend


def _ours(teacher: js.MLP) -> Callable[[Any], Any]:
    """With no closed form, the peers get the same averages as jaxsing."""
    return jax.jit(lambda v: -js.flatten(js.gradient(js.unflatten(v, teacher), teacher)))

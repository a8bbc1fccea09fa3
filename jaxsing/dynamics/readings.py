"""What a `Run` works out on demand, in compiled code."""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.dynamics import hitting
from jaxsing.dynamics.derivatives import as_hitting_time, evolve
from jaxsing.dynamics.integrate import integrate
from jaxsing.dynamics.native import can_be_native, natively
from jaxsing.dynamics.problem import Problem, State, judge, overrule
from jaxsing.dynamics.rules import RULES, Rule
from jaxsing.dynamics.wide import spectrum_on, widen
from jaxsing.landscape.exact import fisher
from jaxsing.landscape.lanes import put, single_kernel
from jaxsing.landscape.task import Outline
from jaxsing.network.checks import is_traced
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, to_rows
from jaxsing.singular.diagnosis import identify

if TYPE_CHECKING:
    from jaxsing.dynamics.run import Run

_FEW_WEIGHTS = 64
_TIMES_AT_ONCE = 256


def labels(run: "Run") -> tuple[Array, Array]:
    """The codes of the outcome and of the singularity."""
    ending, kind = (run._problem, run._end), RULES[run._rule]
    small = math.prod(run._start.shape[-2:]) <= _FEW_WEIGHTS and Outline.of(run.task).is_quick
    if small and run.t.ndim == 1 and can_be_native(ending):
        return natively(_native_labels, ending, kind, effort=0)  # Compiling is all of its cost.
    return _read(run, _labels, ending, kind)


def hitting_time(run: "Run") -> Array:
    """When the loss reached its target, with the derivatives of that time."""
    return _read(run, _hitting_time, (run.in_span,))


def students(run: "Run") -> MLP:
    """The saved networks, on all inputs."""
    if run._wide is None:
        return run._students
    return _network(run, to_rows(run._students), run.t)


def final(run: "Run") -> MLP:
    """The last network, on all inputs."""
    return _network(run, run._end.weights, run._end.t)


def at(run: "Run", t: Float[Array, "*times"]) -> MLP:
    """The networks at any times. For one run, new numbers of known times compile nothing."""
    if run.t.ndim > 1 or not t.size or not can_be_native((run, t), run._solver):
        return _read(run, _at, (run,), t)
    parts = []
    for times in np.split(t.ravel(), range(_TIMES_AT_ONCE, t.size, _TIMES_AT_ONCE)):
        numbers = (run.in_span, np.resize(times, _TIMES_AT_ONCE), np.array(len(times)))
        parts.append(np.asarray(natively(_resume_in_turn, numbers))[: len(times)])
    rows = np.concatenate(parts).reshape(t.shape + run._start.shape)
    return _network(run, rows, t)


def fisher_spectrum(run: "Run") -> Array:
    """The Fisher matrix's eigenvalues at each saved time."""
    return _read(run, _fisher_spectrum, (run,))


def _read(run: "Run", function: Callable[..., Any], own: tuple, *shared: Any) -> Any:
    """`function(*own, *shared)`, where `own` has any batch axes of the run."""
    return _mapped(run.t.ndim - 1, function, own, shared)


@eqx.filter_jit
def _mapped(axes: int, function: Callable[..., Any], own: tuple, shared: tuple) -> Any:
    if not axes:
        return function(*own, *shared)
    return jax.vmap(lambda member: _mapped(axes - 1, function, member, shared))(own)


def _labels(problem: Problem, end: State, kind: type[Rule]) -> tuple[Array, Array]:
    problem, end = jax.lax.stop_gradient((problem, end))
    verdict = identify(end.setting(problem), end.weights, judge(kind, problem, end))
    return overrule(verdict, end, end.t < end.until), verdict.singularity


def _native_labels(ending: tuple[Problem, State], kind: type[Rule]) -> tuple[Array, Array]:
    return single_kernel(functools.partial(_labels, kind=kind))(*ending)


def _hitting_time(run: "Run") -> Array:
    bracket, target = jax.lax.stop_gradient((run._end.bracket, run._problem.target_loss))
    time = hitting.hitting_time(bracket, target)
    return as_hitting_time(run._problem, _beginning(run), time, **_policy(run))


def _fisher_spectrum(run: "Run") -> Array:
    def spectrum(student: MLP) -> Array:
        if run._wide is not None:
            return spectrum_on(run._wide.teacher.inputs, student)
        return jnp.linalg.eigvalsh(fisher(student, covariance=run.task.covariance))

    return jax.lax.map(spectrum, run._students)


def _at(run: "Run", t: Float[Array, "*times"]) -> MLP:
    return from_rows(_on_all_inputs(run, _resume(run, t), t), run.task.form)


def _resume(run: "Run", t: Float[Array, "*times"], native: bool = False) -> Array:
    """Integrate on from the saved time before `t`, which needs no record of every step."""
    if t.ndim:
        return jax.vmap(_resume, (None, 0))(run, t)
    index = jnp.maximum(jnp.sum(run.t <= t) - 1, 0)
    weights, outside = to_rows(run._students)[index], ~((t >= 0) & (t <= run.t_final))
    saved = run._end._replace(
        weights=weights, t=run.t[index], until=t, steps=jnp.zeros(()), failed=1.0 * outside
    )
    stepping = (run._solver, run._max_steps)
    if native:
        end, _ = integrate(RULES[run._rule], run._problem, saved, *stepping, native=True)
    else:
        end, _ = evolve(run._problem, saved, t[None], *stepping, **_policy(run))
    return jnp.where(outside | (end.t < t), jnp.nan, end.weights)


def _resume_in_turn(numbers: tuple["Run", Float[Array, " times"], Float[Array, ""]]) -> Array:
    run, t, count = numbers

    def fill(index: Array, rows: Array) -> Array:
        return put(rows, _resume(run, t[index], native=True), index)

    return jax.lax.fori_loop(0, count.astype(int), fill, jnp.zeros(t.shape + run._start.shape))


def _network(run: "Run", rows: Any, t: Float[Array, "*times"]) -> MLP:
    if run._wide is not None and (run.t.ndim > 1 or is_traced((run, rows))):
        rows = _read(run, _on_all_inputs, (run, rows, t))
    elif run._wide is not None:
        rows = jax.device_get(run._wide.span).lift(np.asarray(rows))
    # NumPy takes known rows apart with nothing to compile.
    return jax.device_put(from_rows(rows if is_traced(rows) else np.asarray(rows), run.task.form))


def _on_all_inputs(run: "Run", rows: Float[Array, "*times k n+1"], t: Array) -> Array:
    if run._wide is None:
        return rows
    setting = (run._problem, _beginning(run), t.ravel())
    rows = widen(run._wide, rows.reshape(-1, *rows.shape[-2:]), setting, **_policy(run))
    return rows.reshape(*t.shape, *rows.shape[-2:])


def _policy(run: "Run") -> dict[str, Any]:
    return {"kind": RULES[run._rule], "budget": run._budget}


def _beginning(run: "Run") -> State:
    """The state at t = 0. A run that failed later on still has derivatives until then."""
    failed = run._end.failed * jax.lax.stop_gradient(run._end.t == 0)
    return run._end._replace(weights=run._start, t=jnp.zeros(()), failed=failed)

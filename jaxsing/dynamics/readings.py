"""What a `Run` works out on demand, in compiled code."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.dynamics.derivatives import as_hitting_time, evolve
from jaxsing.dynamics.hitting import hitting_time as bracketed_time
from jaxsing.dynamics.problem import State, judge, overrule
from jaxsing.dynamics.rules import RULES
from jaxsing.dynamics.wide import spectrum_on, widen
from jaxsing.landscape.exact import fisher
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, to_rows
from jaxsing.singular.diagnosis import identify

if TYPE_CHECKING:
    from jaxsing.dynamics.run import Run


@eqx.filter_jit
def each_run(run: "Run", function: Callable[..., Any], *args: Any) -> Any:
    """Apply one of the functions below to a run, or to each of a batch."""
    if run.t.ndim > 1:
        return jax.vmap(lambda member: each_run(member, function, *args))(run)
    return function(run, *args)


def labels(run: "Run") -> tuple[Array, Array]:
    """The codes of the outcome and of the singularity."""
    problem, end = jax.lax.stop_gradient((run._problem, run._end))
    verdict = identify(end.setting(problem), end.weights, judge(RULES[run._rule], problem, end))
    return overrule(verdict, end, end.t < end.until), verdict.singularity


def fisher_spectrum(run: "Run") -> Array:
    """The Fisher matrix's eigenvalues at each saved time."""

    def spectrum(student: MLP) -> Array:
        if run._wide is not None:
            return spectrum_on(run._wide.teacher.inputs, student)
        return jnp.linalg.eigvalsh(fisher(student, covariance=run.task.covariance))

    return jax.lax.map(spectrum, run._students)


def _policy(run: "Run") -> dict[str, Any]:
    return {"kind": RULES[run._rule], "max_steps": run._max_steps}


def _beginning(run: "Run") -> State:
    """The state at t = 0. A run that failed later on still has derivatives until then."""
    failed = run._end.failed * jax.lax.stop_gradient(run._end.t == 0)
    return run._end._replace(weights=run._start, t=jnp.zeros(()), failed=failed)


def hitting_time(run: "Run") -> Array:
    """When the loss reached its target, with the derivatives of that time."""
    time = bracketed_time(*jax.lax.stop_gradient((run._end.bracket, run._problem.target_loss)))
    return as_hitting_time(run._problem, _beginning(run), time, **_policy(run))


def _network(run: "Run", rows: Float[Array, "*times k n+1"], t: Float[Array, "*times"]) -> MLP:
    if run._wide is not None:
        setting = (run._problem, _beginning(run), t.ravel())
        rows = widen(run._wide, rows.reshape(-1, *rows.shape[-2:]), setting, **_policy(run))
        rows = rows.reshape(*t.shape, *rows.shape[-2:])
    return from_rows(rows, run.task.form)


def wide_students(run: "Run") -> MLP:
    """The saved networks, on all inputs."""
    return _network(run, to_rows(run._students), run.t)


def wide_final(run: "Run") -> MLP:
    """The last network, on all inputs."""
    return _network(run, run._end.weights, run._end.t)


def at(run: "Run", t: Float[Array, "*times"]) -> MLP:
    """The networks at any times."""
    return _network(run, _resume(run, t), t)


def _resume(run: "Run", t: Float[Array, "*times"]) -> Float[Array, "*times k n+1"]:
    """Integrate on from the saved time before `t`, which needs no record of every step."""
    if t.ndim:
        return jax.vmap(_resume, (None, 0))(run, t)
    index = jnp.maximum(jnp.sum(run.t <= t) - 1, 0)
    weights, outside = to_rows(run._students)[index], ~((t >= 0) & (t <= run.t_final))
    saved = run._end._replace(weights=weights, t=run.t[index], until=t, failed=1.0 * outside)
    end, _ = evolve(run._problem, saved, t[None], run._solver, **_policy(run))
    return jnp.where(outside | (end.t < t), jnp.nan, end.weights)

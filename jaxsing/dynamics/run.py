"""The result of `flow`."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.dynamics.derivatives import as_hitting_time, evolve
from jaxsing.dynamics.hitting import hitting_time
from jaxsing.dynamics.problem import Problem, State, judge, overrule, rule_settings
from jaxsing.dynamics.rules import RULES
from jaxsing.dynamics.wide import Wide, spectrum_on, widen
from jaxsing.landscape.base import Weights
from jaxsing.landscape.exact import fisher
from jaxsing.landscape.task import Task
from jaxsing.network.checks import bounded, is_traced
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, to_rows
from jaxsing.singular.diagnosis import identify
from jaxsing.singular.labels import Outcome, Singularity


class Run(eqx.Module):
    """One trajectory. Out of `jax.vmap`, every value gains the mapped axes in front.

    Attributes:
        t: The saved times: 0, and then evenly on a logarithmic axis up to `t_end`.
        loss: The loss at those times, or NaN at times that the run did not reach.
    """

    t: Float[Array, " points"]
    loss: Float[Array, " points"]
    _students: MLP
    _problem: Problem
    _start: Weights
    _end: State
    _wide: Wide | None  # If the run was made in its span, as all of the above then are.
    _solver: diffrax.AbstractSolver
    _rule: str = eqx.field(static=True)
    _max_steps: int = eqx.field(static=True)

    @property
    def students(self) -> MLP:
        """The network at the saved times, as a batch."""
        if self._wide is None:
            return self._students
        self._require_room("students", self.t.size)
        return _each_run(self, _wide_students)

    @property
    def in_span(self) -> "Run":
        """The same run on the few inputs that it was made on. All overlaps are the same there."""
        return self if self._wide is None else dataclasses.replace(self, _wide=None)

    @property
    def teacher(self) -> Any:
        """The network that was learned, or the data set `(x, y)`."""
        return self._wide.teacher if self._wide else self.task.teacher(self._problem.teacher)

    @property
    def task(self) -> Task:
        """The kinds of the networks, with any covariance, weight decay or data set."""
        return self._problem.task

    @property
    def final(self) -> MLP:
        """The network where the run stopped."""
        if self._wide is None:
            return from_rows(self._end.weights, self.task.form)
        return _each_run(self, _wide_final)

    @property
    def t_final(self) -> Float[Array, ""]:
        """When the run stopped: `t_end`, unless it is `UNDECIDED` or `FAILED`."""
        return self._end.t

    @property
    def steps(self) -> Any:
        """The number of steps, rejected ones included."""
        return self._end.steps.astype(int)

    @property
    def outcome(self) -> Any:
        """An `Outcome`, or its code under a JAX transformation. It is worked out on demand."""
        return _label(Outcome, _each_run(self.in_span, _labels)[0])

    @property
    def singularity(self) -> Any:
        """The `Singularity` close to the final network, or its code under a transformation."""
        return _label(Singularity, _each_run(self.in_span, _labels)[1])

    @property
    def hitting_time(self) -> Float[Array, ""]:
        """When the loss first fell below `target_loss`, and `inf` if it did not."""
        return _each_run(self.in_span, _hitting_time)

    @property
    def fisher_spectrum(self) -> Float[Array, "points p"]:
        """The eigenvalues of the Fisher matrix at the saved times, in ascending order."""
        if self.task.data is not None:
            raise ValueError("fisher_spectrum does not support a data set")
        self._require_room("fisher_spectrum", self.t.size)
        return _each_run(self, _fisher_spectrum)

    @property
    def settings(self) -> dict[str, Any]:
        """The settings of `flow`, with the defaults filled in."""
        return {
            "t_end": self._end.until.tolist(),
            **rule_settings(self._rule, self._problem),
            "rate": self._end.rates.tolist(),
            "tol": self._problem.tol.tolist(),
            "solver": type(self._solver).__name__,
            "target_loss": self._problem.target_loss.tolist(),
            "max_steps": self._max_steps,
        }

    def at(self, t: Any) -> MLP:
        """The network at any time, or array of times, within the run, as accurate as the run."""
        last = np.inf if is_traced(self._end.t) else float(np.max(self._end.t))
        t = bounded("t", t, at_least=0, at_most=last)
        self._require_room("at", t.size * math.prod(self.t.shape[:-1]))
        return _each_run(self, _at, t)

    def __getitem__(self, index: Any) -> "Run":
        """Pick from the runs that came out of `jax.vmap`."""
        chosen = np.arange(self.t[..., 0].size).reshape(self.t.shape[:-1])[index]
        batch_axes = self.t.ndim - 1
        return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[batch_axes:])[chosen], self)

    def plot(self) -> Any:
        """Draw the loss and the weights against time, and return the matplotlib figure."""
        from jaxsing.plot.run import run_figure

        return run_figure(self)

    def _require_room(self, name: str, networks: int) -> None:
        if self._wide is not None:
            k, n = self._wide.span.start.shape[-2:]
            require_memory(f"{name} for {networks:,} times on {n:,} inputs", 32 * networks * k * n)

    def __repr__(self) -> str:
        if is_traced(self) or self.t.ndim > 1:
            inner = self._wide.span.start if self._wide else self._students.inner
            return f"Run(t: {self.t.shape}, students: {self.t.shape + inner.shape[-2:]})"
        return (
            f"Run({self.outcome.name} at t = {self.t_final:g}, "
            f"singularity {self.singularity.name}, hitting time {self.hitting_time:g})"
        )


def _label(kind: type[Outcome] | type[Singularity], code: Array) -> Any:
    return code if is_traced(code) or code.ndim else kind(int(code))


@eqx.filter_jit
def _each_run(run: Run, function: Callable[..., Any], *args: Any) -> Any:
    if run.t.ndim > 1:
        return jax.vmap(lambda member: _each_run(member, function, *args))(run)
    return function(run, *args)


def _labels(run: Run) -> tuple[Array, Array]:
    problem, end = jax.lax.stop_gradient((run._problem, run._end))
    verdict = identify(end.setting(problem), end.weights, judge(RULES[run._rule], problem, end))
    return overrule(verdict, end, end.t < end.until), verdict.singularity


def _fisher_spectrum(run: Run) -> Array:
    def spectrum(student: MLP) -> Array:
        if run._wide is not None:
            return spectrum_on(run._wide.teacher.inputs, student)
        return jnp.linalg.eigvalsh(fisher(student, covariance=run.task.covariance))

    return jax.lax.map(spectrum, run._students)


def _policy(run: Run) -> dict[str, Any]:
    return {"kind": RULES[run._rule], "max_steps": run._max_steps}


def _beginning(run: Run) -> State:
    """The state at t = 0. A run that failed later on still has derivatives until then."""
    failed = run._end.failed * jax.lax.stop_gradient(run._end.t == 0)
    return run._end._replace(weights=run._start, t=jnp.zeros(()), failed=failed)


def _hitting_time(run: Run) -> Array:
    time = hitting_time(*jax.lax.stop_gradient((run._end.bracket, run._problem.target_loss)))
    return as_hitting_time(run._problem, _beginning(run), time, **_policy(run))


def _network(run: Run, rows: Float[Array, "*times k n+1"], t: Float[Array, "*times"]) -> MLP:
    if run._wide is not None:
        setting = (run._problem, _beginning(run), t.ravel())
        rows = widen(run._wide, rows.reshape(-1, *rows.shape[-2:]), setting, **_policy(run))
        rows = rows.reshape(*t.shape, *rows.shape[-2:])
    return from_rows(rows, run.task.form)


def _wide_students(run: Run) -> MLP:
    return _network(run, to_rows(run._students), run.t)


def _wide_final(run: Run) -> MLP:
    return _network(run, run._end.weights, run._end.t)


def _at(run: Run, t: Float[Array, "*times"]) -> MLP:
    return _network(run, _resume(run, t), t)


def _resume(run: Run, t: Float[Array, "*times"]) -> Float[Array, "*times k n+1"]:
    """Integrate on from the saved time before `t`, which needs no record of every step."""
    if t.ndim:
        return jax.vmap(_resume, (None, 0))(run, t)
    index = jnp.maximum(jnp.sum(run.t <= t) - 1, 0)
    weights, outside = to_rows(run._students)[index], ~((t >= 0) & (t <= run.t_final))
    saved = run._end._replace(weights=weights, t=run.t[index], until=t, failed=1.0 * outside)
    end, _ = evolve(run._problem, saved, t[None], run._solver, **_policy(run))
    return jnp.where(outside | (end.t < t), jnp.nan, end.weights)

"""The result of `flow`."""

from collections.abc import Callable
from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsing.dynamics.hitting import hitting_time
from jaxsing.dynamics.integrate import integrate
from jaxsing.dynamics.problem import Problem, State, judge, overrule, rule_settings
from jaxsing.dynamics.rules import RULES
from jaxsing.landscape.exact import fisher
from jaxsing.landscape.task import Task
from jaxsing.network.checks import bounded, is_traced
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, to_rows
from jaxsing.singular.diagnosis import identify
from jaxsing.singular.labels import Outcome, Singularity


class Run(eqx.Module):
    """One trajectory. Out of `jax.vmap`, every value gains the mapped axes in front.

    Attributes:
        t: The saved times: 0, and then evenly on a logarithmic axis up to `t_end`.
        loss: The loss at those times, or NaN at times that the run did not reach.
        students: The network at those times, as a batch.
    """

    t: Float[Array, " points"]
    loss: Float[Array, " points"]
    students: MLP
    _problem: Problem
    _end: State
    _solver: diffrax.AbstractSolver
    _rule: str = eqx.field(static=True)
    _max_steps: int = eqx.field(static=True)

    @property
    def teacher(self) -> Any:
        """The network that was learned, or the data set `(x, y)`."""
        return self.task.teacher(self._problem.teacher)

    @property
    def task(self) -> Task:
        """The kinds of the networks, with any covariance, weight decay or data set."""
        return self._problem.task

    @property
    def final(self) -> MLP:
        """The network where the run stopped."""
        return from_rows(self._end.weights, self.task.form)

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
        return _label(Outcome, _each_run(self, _labels)[0])

    @property
    def singularity(self) -> Any:
        """The `Singularity` close to the final network, or its code under a transformation."""
        return _label(Singularity, _each_run(self, _labels)[1])

    @property
    def hitting_time(self) -> Float[Array, ""]:
        """When the loss first fell below `target_loss`, and `inf` if it did not."""
        return _each_run(self, _hitting_time)

    @property
    def fisher_spectrum(self) -> Float[Array, "points p"]:
        """The eigenvalues of the Fisher matrix at the saved times, in ascending order."""
        if self.task.data is not None:
            raise ValueError("fisher_spectrum does not support a data set")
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
        rows = _each_run(self, _resume, bounded("t", t, at_least=0, at_most=last))
        return from_rows(rows, self.task.form)

    def __getitem__(self, index: Any) -> "Run":
        """Pick from the runs that came out of `jax.vmap`."""
        chosen = np.arange(self.t[..., 0].size).reshape(self.t.shape[:-1])[index]
        batch_axes = self.t.ndim - 1
        return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[batch_axes:])[chosen], self)

    def plot(self) -> Any:
        """Draw the loss and the weights against time, and return the matplotlib figure."""
        from jaxsing.plot.run import run_figure

        return run_figure(self)

    def __repr__(self) -> str:
        if is_traced(self) or self.t.ndim > 1:
            return f"Run(t: {self.t.shape}, students: {self.students.inner.shape})"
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
        return jnp.linalg.eigvalsh(fisher(student, covariance=run.task.covariance))

    return jax.lax.map(spectrum, run.students)


def _hitting_time(run: Run) -> Array:
    time = hitting_time(run._end.bracket, jax.lax.stop_gradient(run._problem.target_loss))
    return _without_derivative(time, run._end.weights)


@jax.custom_jvp
def _without_derivative(time: Array, depends_on: Array) -> Array:
    return time


@_without_derivative.defjvp
def _refuse(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    # Otherwise the derivative would come out as zero, which is wrong.
    raise NotImplementedError("hitting_time cannot be differentiated")


def _resume(run: Run, t: Float[Array, "*times"]) -> Float[Array, "*times k n+1"]:
    """Integrate on from the saved time before `t`, which needs no record of every step."""
    if t.ndim:
        return jax.vmap(_resume, (None, 0))(run, t)
    index = jnp.maximum(jnp.sum(run.t <= t) - 1, 0)
    weights, outside = to_rows(run.students)[index], ~((t >= 0) & (t <= run.t_final))
    saved = run._end._replace(weights=weights, t=run.t[index], until=t, failed=1.0 * outside)
    end, _ = integrate(RULES[run._rule], run._problem, saved, run._solver, run._max_steps)
    return jnp.where(outside | (end.t < t), jnp.nan, end.weights)

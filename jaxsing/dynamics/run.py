"""The result of `flow`."""

import dataclasses
import math
from typing import Any

import diffrax
import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsing.dynamics import readings
from jaxsing.dynamics.arguments import rule_settings
from jaxsing.dynamics.problem import Problem, State
from jaxsing.dynamics.wide import Wide
from jaxsing.landscape.base import Weights
from jaxsing.landscape.task import Task
from jaxsing.network.checks import bounded, is_traced
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.singular.labelled import (
    DataFrame,
    Dataset,
    Figure,
    along,
    attributes_of,
    batch_dims,
    dataset,
    named_layers,
    require_known,
    table,
    task_variables,
    time_axis,
)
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
    _max_steps: Float[Array, ""]
    _rule: str = eqx.field(static=True)
    _budget: int = eqx.field(static=True)  # Of steps, for its derivatives.

    @property
    def students(self) -> MLP:
        """The network at the saved times, as a batch."""
        self._require_room("students", self.t.size)
        return readings.students(self)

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
        return readings.final(self)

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
        return _label(Outcome, readings.labels(self)[0])

    @property
    def singularity(self) -> Any:
        """The `Singularity` close to the final network, or its code under a transformation."""
        return _label(Singularity, readings.labels(self)[1])

    @property
    def hitting_time(self) -> Float[Array, ""]:
        """When the loss first fell below `target_loss`, and `inf` if it did not."""
        return readings.hitting_time(self)

    @property
    def fisher_spectrum(self) -> Float[Array, "points p"]:
        """The eigenvalues of the Fisher matrix at the saved times, in ascending order."""
        if self.task.data is not None:
            raise ValueError("fisher_spectrum does not support a data set")
        self._require_room("fisher_spectrum", self.t.size)
        return readings.fisher_spectrum(self)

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
            "max_steps": int(np.asarray(self._max_steps).max(initial=0)),
        }

    def at(self, t: Any) -> MLP:
        """The network at any time, or array of times, within the run, as accurate as the run."""
        last = np.inf if is_traced(self._end.t) else np.asarray(self._end.t).max(initial=0)
        t = bounded("t", t, at_least=0, at_most=last)
        self._require_room("at", t.size * math.prod(self.t.shape[:-1]))
        return readings.at(self, t)

    def __getitem__(self, index: Any) -> "Run":
        """Pick from the runs that came out of `jax.vmap`."""
        chosen = np.arange(self.t[..., 0].size).reshape(self.t.shape[:-1])[index]
        batch_axes = self.t.ndim - 1
        return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[batch_axes:])[chosen], self)

    def plot(self) -> Figure:
        """Draw the loss beside the weights or, for a batch, beside the final losses."""
        from jaxsing.plot.run import run_figure

        return run_figure(self)

    def animate(self, path: Any = None, **options: Any) -> Any:
        """Film the student's units against the teacher's, beside the loss, evenly in log time.

        With a `path`, such as `"run.gif"`, the film is saved. With none it is returned, and plays
        in a notebook. `options` are `frames`, `fps` and `overwrite`.
        """
        from jaxsing.plot.animation import animate

        return animate(self, path, **options)

    def to_xarray(self) -> Dataset:
        """The loss and the networks along `t`, how the run ended, and its teacher and settings."""
        require_known(self)
        runs = batch_dims("run", self.t.shape[:-1])
        dims, t = time_axis(runs, self.t)
        outcome, singularity = map(np.int8, readings.labels(self))
        codes = {"outcome": outcome, "singularity": singularity}
        times = {"hitting_time": self.hitting_time, "t_final": self.t_final}
        variables = along(*dims, loss=self.loss, **named_layers("student", self.students))
        variables |= along(*runs, **codes, **times, **named_layers("final", self.final))
        variables |= task_variables(self.task, self.teacher, runs)
        return dataset(variables, t, **attributes_of("flow", self.task, self.settings))

    def to_pandas(self) -> DataFrame:
        """A row for each saved time of each run, with the loss and the weights."""
        require_known(self)
        dims, t = time_axis(batch_dims("run", self.t.shape[:-1]), self.t)
        data = dataset(along(*dims, loss=self.loss), t)
        return table(data, dims, ["t", "loss"], student=self.students)

    def _require_room(self, name: str, networks: int) -> None:
        if self._wide is not None:
            k, n = self._wide.span.start.shape[-2:]
            require_memory(f"{name} for {networks:,} times on {n:,} inputs", 32 * networks * k * n)

    def __repr__(self) -> str:
        if is_traced(self) or isinstance(self.t, jax.ShapeDtypeStruct) or not self.t.size:
            return f"Run(t: {self.t.shape}, with no values)"
        loss = np.asarray(self.loss)[..., -1]
        if self.t.ndim > 1:
            ended = loss[np.isfinite(loss)]
            facts = [f"median final loss {np.median(ended):.4g}"] if ended.size else []
            facts += [f"{loss.size - ended.size:,} stopped short"] * (ended.size < loss.size)
            return f"Run(shape {loss.shape}: {', '.join(facts)})"
        end = f"t = {self.t_final:g}" + (f", loss {loss:.4g}" if np.isfinite(loss) else "")
        # Traced code can print a run that is known.
        if is_traced(hitting_time := self.hitting_time):
            return f"Run({end})"
        outcome, singularity = map(int, readings.labels(self))
        return (
            f"Run({Outcome(outcome).name} at {end}, "
            f"singularity {Singularity(singularity).name}, hitting time {hitting_time:g})"
        )


def _label(kind: type[Outcome] | type[Singularity], code: Array) -> Any:
    return code if is_traced(code) or code.ndim else kind(int(code))

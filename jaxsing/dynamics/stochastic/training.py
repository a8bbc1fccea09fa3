"""The result of `sgd`."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxsing.dynamics.stochastic.backprop import layers_of, output
from jaxsing.dynamics.stochastic.data import Arrays, samples
from jaxsing.landscape.hardware import Hardware, find_hardware
from jaxsing.landscape.lanes import put, stored
from jaxsing.landscape.pools import in_threads
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows
from jaxsing.singular.labelled import (
    DataFrame,
    Dataset,
    Figure,
    along,
    batch_dims,
    dataset,
    named_layers,
    table,
    time_axis,
)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Training:
    """Runs on samples. Results are NumPy arrays, with the axes of the runs first and then time.

    Indexing picks from the runs. A run's records are NaN from the step at which it diverged.

    Attributes:
        step: The numbers of steps after which a record was made, from 0 to the last.
        t: η times `step`, which is the time of `flow`. It has the axes of the runs only if their
            rates differ.
        loss: The exact loss, as in `jaxsing.loss`. It is NaN if there is no teacher.
        diverged_at: The time at which each run diverged, and `inf` if it did not.
        rate: The rates of each run's inner and outer weights, or `None` if the optimiser was built
            with its own.
        seed: The seed of each run.
        teacher: The network that was learned, or `None`.
        settings: The other settings of `sgd`, with the defaults filled in.
    """

    step: Int[np.ndarray, " points"]
    t: Float[np.ndarray, " points"] | Float[np.ndarray, "*runs points"]
    loss: Float[np.ndarray, "*runs points"]
    diverged_at: Float[np.ndarray, "*runs"]
    rate: Float[np.ndarray, "*runs 2"] | None
    seed: Int[np.ndarray, "*runs"]
    teacher: MLP | None
    settings: dict[str, Any]
    _weights: Float[np.ndarray, "*runs points k n+1"]
    _running_error: Float[np.ndarray, "*runs points"] | None  # On fresh samples.
    _arrays: Arrays | None

    @property
    def shape(self) -> tuple[int, ...]:
        """The axes of the runs, which are `()` for one run."""
        return self.loss.shape[:-1]

    @property
    def students(self) -> MLP:
        """The recorded networks, as a batch of shape `(*runs, points)`."""
        return from_rows(self._weights)

    @property
    def final(self) -> MLP:
        """The networks after the last step."""
        return from_rows(self._weights[..., -1, :, :])

    @property
    def diverged(self) -> Bool[np.ndarray, "*runs"]:
        """Whether each run diverged."""
        return np.isfinite(self.diverged_at)

    @functools.cached_property
    def training_error(self) -> Float[np.ndarray, "*runs points"]:
        """Half the mean squared error on the whole fixed set, worked out on first use.

        On fresh samples it is the mean over those met since the record before, each taken before
        the step that learns it. At t = 0 it is the error on the first batch.
        """
        if self._running_error is not None:
            return self._running_error
        hardware, errors, count = find_hardware(), np.empty(self.loss.shape), len(self.step)

        @functools.lru_cache(maxsize=hardware.workers)
        def data_set(seed: int) -> Any:
            assert self.teacher is not None
            return samples(
                self.teacher, self.settings["data"], noise=self.settings["noise"], seed=seed
            )

        def fill(run: tuple[int, ...]) -> None:
            with hardware.context():
                x, y = self._arrays or data_set(int(self.seed[run]))
                # Unused records are padded on, so that a new number of steps compiles nothing.
                weights = self._weights[run].take(range(self.settings["points"]), 0, mode="clip")
                errors[run] = np.asarray(_set_errors(hardware)(weights, count, x, y))[:count]

        by_seed = sorted(np.ndindex(self.shape), key=self.seed.__getitem__)
        list(in_threads(fill, iter(by_seed), hardware.workers))
        return errors

    def __getitem__(self, index: Any) -> "Training":
        """Pick runs."""
        chosen = np.arange(self.seed.size).reshape(self.shape)[index]

        def pick(array: Any) -> Any:
            if array is None:
                return None
            return array.reshape(-1, *array.shape[len(self.shape) :])[chosen]

        return dataclasses.replace(
            self,
            t=self.t if self.t.ndim == 1 else pick(self.t),
            loss=pick(self.loss),
            diverged_at=pick(self.diverged_at),
            rate=pick(self.rate),
            seed=pick(self.seed),
            _weights=pick(self._weights),
            _running_error=pick(self._running_error),
        )

    def plot(self) -> Figure:
        """Draw the exact loss and the training error, beside the weights or the final losses."""
        from jaxsing.plot.run import training_figure

        return training_figure(self)

    def animate(self, path: Any = None, **options: Any) -> Any:
        """Film one run, as `Run.animate` does."""
        from jaxsing.plot.animation import animate

        return animate(self, path, **options)

    def to_xarray(self) -> Dataset:
        """The records along the runs and `t`, or along `point` if the runs' times differ."""
        runs = batch_dims("run", self.shape)
        dims, t = time_axis(runs, self.t)
        errors = {"loss": self.loss, "training_error": self.training_error}
        variables = along(*dims, **errors, **named_layers("student", self.students))
        variables |= along(*runs, seed=self.seed, diverged_at=self.diverged_at)
        if self.rate is not None:
            variables |= along(*runs, inner_rate=self.rate[..., 0], outer_rate=self.rate[..., 1])
        if self.teacher is not None:
            variables |= along(**named_layers("teacher", self.teacher))
        return dataset(variables, t | along(dims[-1], step=self.step), kind="sgd", **self.settings)

    def to_pandas(self) -> DataFrame:
        """A row for each record of each run, with its seed, rates, errors and weights."""
        data, rates = self.to_xarray(), [] if self.rate is None else ["inner_rate", "outer_rate"]
        names = ["t", "step", "seed", *rates, "loss", "training_error"]
        return table(data, data["loss"].dims, names, student=self.students)

    def __repr__(self) -> str:
        facts = [f"{self.step[-1]:,} steps"]
        if self.t.ndim == 1:
            facts[0] += f" to t = {self.t[-1]:g}"
        losses = self.loss[..., -1][~self.diverged]
        if self.teacher is not None and losses.size:
            facts.append(f"{'median ' if self.shape else ''}final loss {np.median(losses):.3g}")
        if self.diverged.any():
            count = f"{self.diverged.sum():,} diverged, the first" if self.shape else "diverged"
            facts.append(f"{count} at t = {self.diverged_at.min():g}")
        return f"Training({f'shape {self.shape}: ' if self.shape else ''}{', '.join(facts)})"


@functools.cache
def _set_errors(hardware: Hardware) -> Any:
    """A program for the error on (x, y) of the first `count` recorded networks."""

    def errors(weights: Float[Array, "points k n+1"], count: Array, x: Array, y: Array) -> Array:
        def fill(row: Array, found: Array) -> Array:
            residual = output(layers_of(weights[row]), columns) - y
            return put(found, jnp.mean(residual**2) / 2, row)

        columns = stored(x.T)
        return jax.lax.fori_loop(0, count, fill, jnp.zeros(len(weights)))

    return jax.jit(hardware.kernel(errors), compiler_options=hardware.compiler_options())

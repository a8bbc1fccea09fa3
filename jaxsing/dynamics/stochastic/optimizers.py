"""An optax optimiser, applied to each run of a block as if that run were alone."""

import dataclasses
import functools
import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.experimental import layout
from jaxtyping import Array, Float

from jaxsing.dynamics.stochastic.backprop import Layers
from jaxsing.network.optimizers import RATE_NOT_KNOWN, built, in_types_of

Rates = Float[Array, "3 *lanes"]  # η, and the shares of it for the inner and outer weights.
Found = tuple[Float[Array, "*lanes"], Layers]  # The error on a batch, and its gradient.
Objective = Callable[[Any, Layers], Found]  # From one run's key and weights.

# The operations of StableHLO that are known to work in a single kernel. XLA may abort on others.
_NATIVE = re.compile(
    "abs|add|and|broadcast_in_dim|case|ceil|clamp|compare|concatenate|constant|convert|cosine|"
    "divide|exponential(_minus_one)?|floor|iota|is_finite|log(_plus_one)?|maximum|minimum|multiply|"
    "negate|not|or|power|reduce|remainder|reshape|return|r?sqrt|select|sign|sine|slice|square|"
    "subtract|tanh|transpose|xor"
)


@dataclasses.dataclass(frozen=True)
class Optimizer:
    """Two are equal if they compute the same, so one that is built again compiles nothing."""

    make: Callable[[Array], Any] = dataclasses.field(compare=False)  # From η.
    axes: Any = dataclasses.field(compare=False)  # Of the state: −1, or None where lanes share it.
    program: str = ""
    native: bool = False  # Whether it can be part of a single kernel.

    def start(self, layers: Layers, rates: Rates) -> Any:
        """The optimiser's first state."""

        def one_run(layers: Layers, rates: Rates) -> Any:
            state = self.make(rates[0]).init(layers)
            _, later = jax.eval_shape(
                lambda: self._step(_stand_in, layers, state, rates, None, _stand_in(None, layers))
            )
            return in_types_of(later, state)

        return (jax.vmap(one_run, -1, self.axes) if rates.ndim > 1 else one_run)(layers, rates)

    def step(
        self, objective: Objective, layers: Layers, state: Any, rates: Rates, key: Any, found: Found
    ) -> tuple[Layers, Any]:
        """The next weights and state."""

        def one_run(*args: Any) -> tuple[Layers, Any]:
            return self._step(objective, *args)

        if rates.ndim > 1:
            one_run = jax.vmap(one_run, (-1, self.axes, -1, -1, -1), (-1, self.axes))
        results = one_run(layers, state, rates, key, found)
        return jax.tree.map(_lanes_innermost, results) if self.native else results

    def _step(
        self, objective: Objective, layers: Layers, state: Any, rates: Rates, key: Any, found: Found
    ) -> tuple[Layers, Any]:
        def value_fn(trial: Layers) -> Array:
            fixed = jax.lax.stop_gradient(trial)
            value, gradient = objective(key, fixed)
            # This adds zero, and gives a line search the gradient that was derived by hand.
            return value + optax.tree.vdot(trained(gradient), optax.tree.sub(trial, fixed))

        def trained(gradient: Any) -> Any:
            return {name: jnp.where(shares[name] > 0, gradient[name], 0.0) for name in shares}

        shares = {"inner": rates[1], "outer": rates[2]}
        gradient = trained(found[1])
        updates, state = self.make(rates[0]).update(
            gradient, state, layers, value=found[0], grad=gradient, value_fn=value_fn
        )
        return jax.tree.map(lambda w, s, u: w + s * u, layers, shares, updates), state


def prepare(
    optimizer: Any,
    eta: Float[np.ndarray, "..."],
    shape: tuple[int, int],
    lanes: tuple[int, ...],
    on_cpu: bool,
) -> Optimizer:
    """Check the user's optimiser, and trace it on students of `(units, inputs)` in these lanes."""
    make = functools.partial(built, optimizer)

    def example(*lanes: int) -> tuple[Layers, Any]:
        inner, outer = jax.device_put((np.zeros((*shape, *lanes)), np.zeros((shape[0], *lanes))))
        return {"inner": inner, "outer": outer}, np.ones((3, *lanes))

    try:
        state = jax.eval_shape(Optimizer(make, -1).start, *example())
    except RATE_NOT_KNOWN as error:
        if not callable(optimizer):
            raise
        if np.ptp(eta):
            raise ValueError(
                "optimizer needs the value of its rate in advance, so all runs must have one rate"
            ) from error
        return prepare(make(float(eta.flat[0])), eta, shape, lanes, on_cpu)
    # A count of steps is kept once for all lanes if it can be, or Adam would spend most of its
    # time raising β to the same power in each.
    axes = jax.tree.map(
        lambda leaf: None if (leaf.shape, leaf.dtype) == ((), "int32") else -1, state
    )
    try:
        return _traced(Optimizer(make, axes), *example(*lanes), on_cpu)
    except ValueError:  # A count depends on the run.
        return _traced(Optimizer(make, -1), *example(*lanes), on_cpu)


def _traced(optimizer: Optimizer, layers: Layers, rates: Rates, on_cpu: bool) -> Optimizer:
    searches = False

    def objective(key: Any, trial: Layers) -> Found:
        nonlocal searches
        searches = True
        return _stand_in(key, trial)

    def first_step(layers: Layers, rates: Rates, key: Array, found: Found) -> Any:
        state = optimizer.start(layers, rates)
        return state, optimizer.step(objective, layers, state, rates, key, found)

    lowered = jax.jit(first_step).lower(layers, rates, rates[0], (rates[0], layers))
    program = lowered.as_text()
    numeric = all(jnp.issubdtype(x.dtype, np.number) for x in jax.tree.leaves(lowered.out_info))
    known = all(map(_NATIVE.fullmatch, re.findall(r"(?:stable|c)hlo\.(\w+)", program)))
    native = on_cpu and numeric and known and not searches
    return dataclasses.replace(optimizer, program=program, native=native)


def _stand_in(key: Any, layers: Layers) -> Found:
    """An objective for where only shapes matter."""
    return layers["outer"].sum(), layers


def _lanes_innermost(array: Array) -> Array:
    """`vmap` moves the lanes to the front, and XLA would then lay out the whole loop that way."""
    return layout.with_layout_constraint(array, layout.Layout(tuple(range(array.ndim))))

"""An optax optimiser, applied to each run of a block as if that run were alone."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from jaxsing.dynamics.backprop import Layers

Rates = Float[Array, "2 *lanes"]  # Inner and outer.
Objective = Callable[[Any, Layers], tuple[Array, Layers]]  # A run's key and weights to its error.

# The operations of StableHLO that are known to work in a single kernel. XLA may abort on others.
_NATIVE = re.compile(
    "abs|add|and|broadcast_in_dim|case|ceil|clamp|compare|concatenate|constant|convert|cosine|"
    "divide|exponential(_minus_one)?|floor|iota|is_finite|log(_plus_one)?|maximum|minimum|multiply|"
    "negate|not|or|power|reduce|remainder|reshape|return|r?sqrt|select|sign|sine|slice|subtract|"
    "tanh|transpose|xor"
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
            state = self.make(rates.max()).init(layers)
            # Some begin in single precision, and the state of a loop cannot change its type.
            _, later = jax.eval_shape(
                lambda: self._step(_flat, layers, state, rates, None, _flat(None, layers))
            )
            return jax.tree.map(lambda now, then: jnp.asarray(now, then.dtype), state, later)

        return (jax.vmap(one_run, -1, self.axes) if rates.ndim > 1 else one_run)(layers, rates)

    def step(
        self, objective: Objective, layers: Layers, state: Any, rates: Rates, key: Array, found: Any
    ) -> tuple[Layers, Any]:
        """The next weights and state, from the error and the gradient that were `found`."""

        def one_run(*args: Any) -> tuple[Layers, Any]:
            return self._step(objective, *args)

        if rates.ndim > 1:
            one_run = jax.vmap(one_run, (-1, self.axes, -1, -1, -1), (-1, self.axes))
        return one_run(layers, state, rates, key, found)

    def _step(
        self, objective: Objective, layers: Layers, state: Any, rates: Rates, key: Any, found: Any
    ) -> tuple[Layers, Any]:
        def value_fn(trial: Layers) -> Array:
            fixed = jax.lax.stop_gradient(trial)
            value, gradient = objective(key, fixed)
            # This adds zero, and gives a line search the gradient that was derived by hand.
            return value + optax.tree.vdot(trained(gradient), optax.tree.sub(trial, fixed))

        def trained(gradient: Any) -> Any:
            return {name: jnp.where(shares[name] > 0, gradient[name], 0.0) for name in shares}

        rate = jnp.maximum(rates[0], rates[1])
        shares = {"inner": rates[0] / rate, "outer": rates[1] / rate}
        gradient = trained(found[1])
        updates, state = optax.with_extra_args_support(self.make(rate)).update(
            gradient, state, layers, value=found[0], grad=gradient, value_fn=value_fn
        )
        return jax.tree.map(lambda w, s, u: w + s * u, layers, shares, updates), state


def is_built(optimizer: Any) -> bool:
    """Whether `optimizer` already holds its rate, and is not a function of one."""
    return isinstance(optimizer, optax.GradientTransformation)


def prepare(optimizer: Any, shape: tuple[int, int], lanes: tuple[int, ...]) -> Optimizer:
    """Check the user's optimiser, and trace it on students of `(units, inputs)` in these lanes."""

    def make(rate: Array) -> Any:
        built = optimizer(rate) if callable(optimizer) else optimizer
        if not is_built(built):
            raise TypeError(
                "optimizer must be an optax optimiser, or a function from the rate to one, such as "
                f"optax.adam; got {built!r:.80}"
            )
        return built

    def example(*lanes: int) -> tuple[Layers, np.ndarray]:
        inner, outer = np.zeros((*shape, *lanes)), np.zeros((shape[0], *lanes))
        return {"inner": inner, "outer": outer}, np.ones((2, *lanes))

    # A count of steps is kept once for all lanes if it can be, or Adam would spend most of its
    # time raising β to the same power in each.
    state = jax.eval_shape(Optimizer(make, -1).start, *example())
    counts_shared = jax.tree.map(
        lambda x: None if x.dtype == np.int32 and not x.ndim else -1, state
    )
    try:
        return _traced(Optimizer(make, counts_shared), *example(*lanes))
    except ValueError:  # A count depends on the run.
        return _traced(Optimizer(make, -1), *example(*lanes))


def _traced(optimizer: Optimizer, layers: Layers, rates: Any) -> Optimizer:
    searches = False

    def objective(key: Any, trial: Layers) -> tuple[Array, Layers]:
        nonlocal searches
        searches = True
        return _flat(key, trial)

    def first_step(layers: Layers, rates: Rates, key: Array, found: Any) -> Any:
        state = optimizer.start(layers, rates)
        return state, optimizer.step(objective, layers, state, rates, key, found)

    lowered = jax.jit(first_step).lower(layers, rates, rates[0], (rates[0], layers))
    program = f"{lowered.out_info}\n{lowered.as_text()}"
    plain = all(jnp.issubdtype(x.dtype, np.number) for x in jax.tree.leaves(lowered.out_info))
    known = all(map(_NATIVE.fullmatch, re.findall(r"hlo\.(\w+)", program)))
    return dataclasses.replace(optimizer, program=program, native=plain and known and not searches)


def _flat(key: Any, layers: Layers) -> tuple[Array, Layers]:
    """An objective that stands in for the real one where only shapes matter."""
    return layers["outer"].sum(), layers

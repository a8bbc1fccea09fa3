"""The hot loop of `sgd`: steps on a block of runs, with a record at each of some step counts."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxsing.dynamics.stochastic.backprop import Layers, layers_of
from jaxsing.dynamics.stochastic.batches import Feed, Layout
from jaxsing.dynamics.stochastic.chance import key_of
from jaxsing.dynamics.stochastic.data import Arrays, Sampler
from jaxsing.landscape.base import PerLane, Weights
from jaxsing.landscape.lanes import put, shared, stored, total
from jaxsing.landscape.surface import ErfSurface

if TYPE_CHECKING:
    from jaxsing.dynamics.stochastic.optimizers import Optimizer

_RUNAWAY = 1e6  # Output weights have diverged at this many times the scale of the problem.


class Task(NamedTuple):
    """What all runs share. These are run-time values, so changing them compiles nothing."""

    source: Sampler | Arrays
    teacher: Float[Array, "m n+1"] | None
    stops: Int[Array, " points"]  # The steps to record, padded with the last one.


class Block(NamedTuple):
    """What is particular to the runs of a block, and does not change."""

    feed: Feed
    rates: Float[Array, "3 *lanes"]  # η, and the shares of it for the inner and outer weights.
    limit: PerLane  # On the sum of the squared output weights.


class Learner(NamedTuple):
    """What a step changes."""

    layers: Layers
    memory: Any  # The optimiser's state.
    errors: PerLane  # The sum of the batches' errors since the last record, on fresh samples.
    diverged: PerLane  # The step after which the run had diverged, or `inf`.


class Records(NamedTuple):
    """A row for each of the task's stops."""

    weights: Float[Array, "points k n+1 *lanes"]
    loss: Float[Array, "points *lanes"]
    errors: Float[Array, "points *lanes"]


class State(NamedTuple):
    """A block after `step` steps, with the first `recorded` rows of its records complete."""

    learner: Learner
    records: Records
    step: Int[Array, ""]
    recorded: Int[Array, ""]


@functools.lru_cache(maxsize=64)
def programs(layout: Layout) -> tuple[Callable, Callable]:
    """`_begin` and `_advance` for this layout. An optimiser of `None` is plain gradient descent."""
    prepare = layout.jit(functools.partial(_begin, layout))  # One for all optimisers.
    start = layout.jit(lambda optimizer, *args: optimizer.start(*args), static_argnums=0)

    def begin(optimizer: "Optimizer | None", *args: Any) -> tuple[Block, State]:
        block, state = prepare(*args)
        if optimizer is None:
            return block, state
        memory = start(optimizer, state.learner.layers, block.rates)
        return block, state._replace(learner=state.learner._replace(memory=memory))

    def advance(optimizer: "Optimizer | None", *args: Any) -> State:
        function = functools.partial(_advance, layout, optimizer)
        native = optimizer is None or optimizer.native
        return (layout.hardware.kernel(function) if native else function)(*args)

    return begin, layout.jit(advance, static_argnums=0)


def _begin(
    layout: Layout,
    task: Task,
    weights: Weights,
    rates: Float[Array, "3 *lanes"],
    seeds: Int[Array, "*lanes"],
) -> tuple[Block, State]:
    feed, layers = Feed(task.source, key_of(seeds)), layers_of(weights)
    zero, none_yet = jnp.zeros(layout.lanes), jnp.zeros((), int)
    errors = zero
    if layout.table_bytes:
        tabulate = layout.hardware.kernel(lambda feed, steps: feed.tabulate(layout, steps))
        feed = feed._replace(table=tabulate(feed, task.stops[-1]))
    elif layout.size is None:
        errors = feed.evaluate(layout, none_yet, layers)[0]
    limit = (_RUNAWAY * (1 + task.source.label_scale() + jnp.abs(layers["outer"]).max(0))) ** 2
    records = Records(*(jnp.zeros((len(task.stops), *row.shape)) for row in (weights, zero, zero)))
    learner = Learner(layers, None, errors, zero + jnp.inf)
    return Block(feed, rates, limit), State(learner, records, none_yet, none_yet)


def _advance(
    layout: Layout,
    optimizer: "Optimizer | None",
    task: Task,
    block: Block,
    state: State,
    until: Int[Array, ""],
) -> State:
    """Go on to step `until`. Where the calls begin and end changes no result."""
    lane_axes = len(layout.lanes)
    surface = None if task.teacher is None else stored(ErfSurface(shared(task.teacher, lane_axes)))

    def leg(state: State) -> State:
        due = task.stops[state.recorded]
        stop = jnp.minimum(due, until)
        step = functools.partial(_step, layout, optimizer, block)
        learner = jax.lax.fori_loop(state.step, stop, step, state.learner)
        inner, outer = learner.layers["inner"], learner.layers["outer"]
        weights = stored(jnp.concatenate([inner, outer[:, None]], 1))
        loss = jnp.full(layout.lanes, jnp.nan) if surface is None else stored(surface.loss(weights))
        # A row that is not yet due is written too, and again later.
        row = Records(weights, loss, learner.errors)
        records = jax.tree.map(lambda rows, new: put(rows, new, state.recorded), state.records, row)
        learner = learner._replace(errors=jnp.where(stop == due, 0.0, learner.errors))
        return State(learner, records, stop, state.recorded + (stop == due))

    return jax.lax.while_loop(
        lambda state: (state.step < until) | (state.recorded == 0), leg, state
    )


def _step(
    layout: Layout, optimizer: "Optimizer | None", block: Block, step: Array, learner: Learner
) -> Learner:
    def objective(key: Array, layers: Layers) -> tuple[Array, Layers]:
        return Feed(block.feed.source, key).evaluate(layout._replace(lanes=()), step, layers)

    layers, memory, errors, diverged = learner
    error, gradient = block.feed.evaluate(layout, step, layers)
    if optimizer is None:
        inner_rate, outer_rate = block.rates[:1] * block.rates[1:]
        layers = {
            "inner": layers["inner"] - inner_rate[None, None] * gradient["inner"],
            "outer": layers["outer"] - outer_rate[None] * gradient["outer"],
        }
    else:
        found = (error, stored(gradient))
        layers, memory = optimizer.step(
            objective, layers, memory, block.rates, block.feed.key, found
        )
    # The activation is bounded, so only the output weights can make the error grow.
    sound = total(layers["outer"] ** 2, 0) < block.limit
    diverged = jnp.where(sound | (diverged < jnp.inf), diverged, step + 1.0)
    return Learner(layers, memory, errors + error if layout.size is None else errors, diverged)

"""The outcome of a state. `triage` is cheap, and `identify` examines what it leaves at rest."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from jaxsing.landscape.base import Mask, PerLane, Surface, Weights
from jaxsing.landscape.lanes import select, stored
from jaxsing.singular.channel import find_channel
from jaxsing.singular.labels import Outcome
from jaxsing.singular.marks import mark_limit, mark_solution
from jaxsing.singular.minimum import find_minimum
from jaxsing.singular.newton import Limit
from jaxsing.singular.setting import Setting
from jaxsing.singular.ties import is_tied, no_ties

_MOVING = 1e-2  # t·(−dL/dt)/L
_LARGEST_SOLUTION = 1e3  # Σ|w| over Σ|v|. Beyond it, "zero to rounding" says too little.
_LARGEST_BECALMED = 30.0  # The same, for giving up on a state that rounding has brought to rest.


class Diagnosis(NamedTuple):
    """A verdict on a state. `limit` counts for SOLVED, MINIMUM and CHANNEL, unless it is NaN."""

    outcome: Int[Array, "*lanes"]
    singularity: Int[Array, "*lanes"]
    settled: Mask  # More time would not change the outcome.
    loss: PerLane
    limit: Weights  # See marks.py.
    limit_loss: PerLane


def is_solved(surface: Surface, weights: Weights, loss: PerLane) -> Mask:
    """Whether the loss is zero to rounding, and the rounding is small enough to mean it."""
    modest = surface.size(weights) < _LARGEST_SOLUTION * surface.teacher_size
    return (loss <= surface.rounding(weights)) & (modest | (surface.teacher_size == 0))


def triage(setting: Setting, weights: Weights, loss: PerLane, fall: PerLane) -> Diagnosis:
    """Sort states into SOLVED, MOVING, FAILED and, for all that are at rest, PLATEAU.

    `fall` is t·(−dL/dt).
    """
    surface = setting.surface
    moving = fall > _MOVING * jnp.maximum(loss, surface.rounding(weights))
    solved, failed = is_solved(surface, weights, loss), ~jnp.isfinite(loss + fall)
    outcome = jnp.where(moving, Outcome.MOVING, Outcome.PLATEAU)
    outcome = jnp.where(failed, Outcome.FAILED, jnp.where(solved, Outcome.SOLVED, outcome))
    return Diagnosis(
        outcome.astype(int),
        setting.singularity(setting.view(weights)),
        solved | failed,
        loss,
        mark_solution(setting, weights, solved),
        jnp.zeros_like(loss),
    )


def identify(
    setting: Setting, weights: Weights, verdict: Diagnosis, kernel: Callable = lambda search: search
) -> Diagnosis:
    """Turn PLATEAU into MINIMUM or CHANNEL where there is evidence for it.

    A symmetric start is searched twice. A limit among the states that share its ties settles its
    fate. That limit is only a saddle unless the evidence also holds with the ties cut.
    `kernel` says how to compile each search, and the weighing of what they find.
    """

    def search(carry: tuple[Array, Mask, Diagnosis]) -> tuple[Array, Mask, Diagnosis]:
        ties_cut, wanted, verdict = carry
        here = setting._replace(ties=stored(jnp.where(ties_cut, no_ties(weights), setting.ties)))
        minimum, becalmed = kernel(find_minimum)(here, weights, wanted)
        channel = kernel(find_channel)(here, weights, verdict.loss, wanted & ~minimum.found)
        again, verdict = kernel(_weigh)(here, weights, verdict, minimum, becalmed, channel)
        return jnp.array(True), again, verdict

    start = (jnp.array(False), verdict.outcome == Outcome.PLATEAU, verdict)
    return jax.lax.while_loop(lambda carry: carry[1].any(), search, start)[2]


def _weigh(
    setting: Setting,
    weights: Weights,
    verdict: Diagnosis,
    minimum: Limit,
    becalmed: Mask,
    channel: Limit,
) -> tuple[Mask, Diagnosis]:
    """Whether to search again with the ties cut, and the verdict after these searches."""
    surface, limit = setting.surface, stored(select(minimum.found, minimum, channel))
    # A limit with no loss left is a solution, which the run has yet to reach.
    found = stored(limit.found & (limit.loss > 2 * surface.rounding(limit.nearby)))
    identified = Diagnosis(
        jnp.where(minimum.found, Outcome.MINIMUM, Outcome.CHANNEL),
        setting.singularity(setting.view(limit.nearby)),
        found,
        verdict.loss,
        mark_limit(setting, limit),
        limit.loss,
    )
    # Whatever happens next is up to rounding. Large weights are blurred long before that.
    becalmed &= surface.size(weights) < _LARGEST_BECALMED * surface.teacher_size
    becalmed &= verdict.loss > 10 * surface.rounding(weights)
    again = stored(found & is_tied(setting.ties))
    unchanged = verdict._replace(settled=verdict.settled | found | becalmed)
    return again, select(found & ~again, identified, unchanged)

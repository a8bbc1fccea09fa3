"""The outcome of a state. `triage` is cheap, and `identify` examines what it leaves at rest."""

from collections.abc import Callable
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxsing.landscape.base import Mask, PerLane, Surface, Weights
from jaxsing.landscape.lanes import flat, select, stored, total
from jaxsing.singular.channel import find_channel
from jaxsing.singular.distances import nearest, norms, separations
from jaxsing.singular.labels import Outcome
from jaxsing.singular.minimum import find_minimum
from jaxsing.singular.newton import newton_step
from jaxsing.singular.setting import Setting
from jaxsing.singular.ties import is_tied, no_ties

_MOVING = 1e-2  # t·(−dL/dt)/L
_LARGEST_SOLUTION = 1e3  # Σ|w| over Σ|v|. Beyond it, "zero to rounding" says too little.
_LARGEST_BECALMED = 30.0  # The same, for giving up on a state that rounding has brought to rest.
_MATCHED_UNIT = 0.1  # The distance to a teacher's unit, over that unit's norm.
_IDLE_UNIT = 1e-4  # The output weight, over that of the teacher's unit.
_DECIMALS = 4  # Of an isolated solution's weights. Newton's step leaves a far smaller error.
_MOST_SIGNS = 16
_CLEAR_OF_ERROR = 10.0


class Diagnosis(NamedTuple):
    """A verdict on a state. `limit` counts for SOLVED, MINIMUM and CHANNEL, unless it is NaN."""

    outcome: Int[Array, "*lanes"]
    singularity: Int[Array, "*lanes"]
    settled: Mask  # More time would not change the outcome.
    loss: PerLane
    limit: Weights  # In view: the inner weights at the limit, beside the output weights' signs.
    limit_loss: PerLane


def is_solved(surface: Surface, weights: Weights, loss: PerLane) -> Mask:
    """Whether the loss is zero to rounding, and the rounding is small enough to mean it."""
    modest = surface.size(weights) < _LARGEST_SOLUTION * surface.teacher_size
    return (loss <= surface.rounding(weights)) & (modest | (surface.teacher_size == 0))


def triage(setting: Setting, weights: Weights, loss: PerLane, fall: PerLane) -> Diagnosis:
    """Sort states into SOLVED, MOVING, FAILED and, for all that are at rest, PLATEAU.

    `fall` is t·(−dL/dt).
    """
    surface, seen = setting.surface, setting.view(weights)
    moving = fall > _MOVING * jnp.maximum(loss, surface.rounding(weights))
    solved, failed = is_solved(surface, weights, loss), ~jnp.isfinite(loss + fall)
    outcome = jnp.where(moving, Outcome.MOVING, Outcome.PLATEAU)
    outcome = jnp.where(failed, Outcome.FAILED, jnp.where(solved, Outcome.SOLVED, outcome))
    return Diagnosis(
        outcome.astype(int),
        setting.singularity(seen),
        solved | failed,
        loss,
        _assignment(setting, seen) if setting.task.data is None else _solution(setting, weights),
        jnp.zeros_like(loss),
    )


def identify(
    setting: Setting, weights: Weights, verdict: Diagnosis, kernel: Callable = lambda search: search
) -> Diagnosis:
    """Turn PLATEAU into MINIMUM or CHANNEL where there is evidence for it.

    A symmetric start is searched twice. A limit among the states that share its ties settles its
    fate. That limit is only a saddle unless the evidence also holds with the ties cut.
    `kernel` says how to compile each of the two searches.
    """
    surface, tied = setting.surface, is_tied(setting.ties)

    def search(carry: tuple[Array, Mask, Diagnosis]) -> tuple[Array, Mask, Diagnosis]:
        ties_cut, wanted, verdict = carry
        here = setting._replace(ties=stored(jnp.where(ties_cut, no_ties(weights), setting.ties)))
        minimum, becalmed = kernel(find_minimum)(here, weights, wanted)
        channel = kernel(find_channel)(here, weights, verdict.loss, wanted & ~minimum.found)
        limit = stored(select(minimum.found, minimum, channel))
        # A limit with no loss left is a solution, which the run has yet to reach.
        found = stored(limit.found & (limit.loss > 2 * surface.rounding(limit.nearby)))
        nearby, last = setting.view(limit.nearby), limit.nearby[:, -1:]
        inner = setting.view(jnp.concatenate([limit.inner, last], axis=1))[:, :-1]
        signs = jnp.sign(nearby[:, -1])
        if setting.task.weight_decay is not None:  # It takes spare units to zero, from any side.
            spare = setting.is_negligible(nearby)
            inner, signs = jnp.where(spare[:, None], 0.0, inner), jnp.where(spare, 0.0, signs)
        identified = Diagnosis(
            jnp.where(minimum.found, Outcome.MINIMUM, Outcome.CHANNEL),
            setting.singularity(nearby),
            found,
            verdict.loss,
            _up_to_rotation(setting, inner, signs),
            limit.loss,
        )
        # Whatever happens next is up to rounding. Large weights are blurred long before that.
        becalmed &= surface.size(weights) < _LARGEST_BECALMED * surface.teacher_size
        becalmed &= verdict.loss > 10 * surface.rounding(weights)
        again = found & tied & ~ties_cut
        verdict = select(
            found & ~again, identified, verdict._replace(settled=verdict.settled | found | becalmed)
        )
        return jnp.array(True), again, verdict

    start = (jnp.array(False), verdict.outcome == Outcome.PLATEAU, verdict)
    return jax.lax.while_loop(lambda carry: carry[1].any(), search, start)[2]


def _assignment(setting: Setting, weights: Weights) -> Weights:
    """Replace each unit of a solution with the teacher's unit that it copies, or with zeros."""
    task = setting.task
    if task.form.activation != task.teacher_form.activation:
        return jnp.full_like(weights, jnp.nan)
    teacher = jnp.broadcast_to(setting.teacher, setting.teacher.shape[:2] + weights.shape[2:])
    sign, distance = separations(weights[:, :-1], teacher[:, :-1], task.form.flips)
    copies = (distance < _MATCHED_UNIT * norms(teacher[:, :-1])[None]) & (
        jnp.abs(weights[:, -1:]) > _IDLE_UNIT * jnp.abs(teacher[:, -1])[None]
    )
    match = stored(nearest(distance) * sign * (copies & (teacher[:, -1] != 0)[None]))
    marks = jnp.concatenate([teacher[:, :-1], jnp.sign(teacher[:, -1:])], axis=1)
    # Nearly linear units can solve the problem to rounding without copying the teacher's.
    idle = (teacher[:, -1] == 0) | (norms(teacher[:, :-1]) == 0)
    recognised = (copies.any(0) | idle).all(0)[None, None]
    return jnp.where(recognised, total(match[:, :, None] * stored(marks)[None], 1), jnp.nan)


def _solution(setting: Setting, weights: Weights) -> Weights:
    """An exact fit to a data set: its weights if it is isolated, or else their signs."""
    surface, close, free = setting.surface, setting.neighbours(weights), jnp.zeros_like(weights)
    # The error that is left bends even a continuum, by about its own size.
    bend = _CLEAR_OF_ERROR * jnp.sqrt(surface.rounding(weights)) * surface.size(weights)
    isolated = newton_step(setting, weights, close, free, -bend).positive[None, None]
    step = newton_step(setting, weights, close, free, jnp.zeros_like(bend)).step
    seen = setting.view(weights + jnp.where(isolated, step, 0.0))
    inner, signs = seen[:, :-1], jnp.sign(seen)
    # In a wider network nearly every start would have a pattern of its own.
    few = len(flat(seen)) <= _MOST_SIGNS
    pattern = signs[:, :-1] * cast(Array, setting.spread)[None] if few else jnp.nan
    inner = jnp.where(isolated, jnp.round(inner, _DECIMALS) + 0.0, pattern)
    return jnp.concatenate([inner, signs[:, -1:]], axis=1)


def _up_to_rotation(
    setting: Setting, inner: Float[Array, "k n *lanes"], signs: Float[Array, "k *lanes"]
) -> Weights:
    """Give all rotations of a limit one description.

    The part of each unit that lies outside the teacher keeps its length, and is turned to one
    fixed direction, on the side of its output weight so that a flipped unit is still its mirror.
    """
    outside = setting.outside
    part = stored(total(inner[:, :, None] * outside[None], 1))
    longest = nearest(-norms(outside)[None])[0]
    fixed = stored(total(longest[:, None] * outside, 0))
    fixed /= jnp.maximum(norms(fixed[None]), jnp.finfo(float).tiny)
    turned = inner - part + (signs * norms(part))[:, None] * fixed[None]
    return jnp.concatenate([turned, signs[:, None]], axis=1)

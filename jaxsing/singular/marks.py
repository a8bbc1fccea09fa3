"""Describe a limit, so that all starts that share it give the same numbers.

A description is in view: the inner weights at the limit, beside the signs of the output weights.
"""

from typing import cast

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.landscape.base import Mask, Weights
from jaxsing.landscape.lanes import flat, skip_unless, stored, total
from jaxsing.singular.distances import nearest, norms, separations
from jaxsing.singular.newton import Limit, step_from
from jaxsing.singular.setting import Setting
from jaxsing.singular.ties import restrain

_MATCHED_UNIT = 0.1  # The distance to a teacher's unit, over that unit's norm.
_IDLE_UNIT = 1e-4  # The output weight, over that of the teacher's unit.
_DECIMALS = 4  # Of an isolated solution's weights. Newton's step leaves a far smaller error.
_MOST_SIGNS = 16
_CLEAR_OF_ERROR = 10.0


def mark_solution(setting: Setting, weights: Weights, solved: Mask) -> Weights:
    """The description of each state that is `solved`, or NaN if it has none."""
    seen = setting.view(weights)
    if setting.task.data is None:
        return _assignment(setting, seen)
    return skip_unless(solved, lambda _: _exact_fit(setting, weights), seen)


def mark_limit(setting: Setting, limit: Limit) -> Weights:
    """The description of a minimum or a channel."""
    nearby, last = setting.view(limit.nearby), limit.nearby[:, -1:]
    inner = setting.view(jnp.concatenate([limit.inner, last], axis=1))[:, :-1]
    signs = jnp.sign(nearby[:, -1])
    if setting.task.weight_decay is not None:  # It takes spare units to zero, from any side.
        spare = setting.is_negligible(nearby)
        inner, signs = jnp.where(spare[:, None], 0.0, inner), jnp.where(spare, 0.0, signs)
    if setting.outside is not None:
        inner = _up_to_rotation(setting.outside, inner, signs)
    return jnp.concatenate([inner, signs[:, None]], axis=1)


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


def _exact_fit(setting: Setting, weights: Weights) -> Weights:
    """An exact fit to a data set: its weights if it is isolated, or else their signs."""
    surface, here = setting.surface, setting.surface.expand(weights)
    here = here._replace(hessian=restrain(here.hessian, setting.ties, surface.size(weights)))
    # The error that is left bends even a continuum, by about its own size.
    bend = _CLEAR_OF_ERROR * jnp.sqrt(surface.rounding(weights)) * surface.size(weights)
    isolated = step_from(setting, weights, here, -bend).positive[None, None]
    step = step_from(setting, weights, here, jnp.zeros_like(bend)).step
    seen = setting.view(weights + jnp.where(isolated, step, 0.0))
    inner, signs = seen[:, :-1], jnp.sign(seen)
    # In a wider network nearly every start would have a pattern of its own.
    few = len(flat(seen)) <= _MOST_SIGNS
    pattern = signs[:, :-1] * cast(Array, setting.spread)[None] if few else jnp.nan
    inner = jnp.where(isolated, jnp.round(inner, _DECIMALS) + 0.0, pattern)
    return jnp.concatenate([inner, signs[:, -1:]], axis=1)


def _up_to_rotation(
    outside: Float[Array, "n n *lanes"],
    inner: Float[Array, "k n *lanes"],
    signs: Float[Array, "k *lanes"],
) -> Float[Array, "k n *lanes"]:
    """Give all rotations of a limit one description.

    The part of each unit that lies outside the teacher keeps its length, and is turned to one
    fixed direction, on the side of its output weight so that a flipped unit is still its mirror.
    """
    part = stored(total(inner[:, :, None] * outside[None], 1))
    longest = nearest(-norms(outside)[None])[0]
    fixed = stored(total(longest[:, None] * outside, 0))
    fixed /= jnp.maximum(norms(fixed[None]), jnp.finfo(float).tiny)
    return inner - part + (signs * norms(part))[:, None] * fixed[None]

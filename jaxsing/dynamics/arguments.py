"""Checks on the settings of learning that `flow` and `sweep` share."""

from typing import Any

import numpy as np
from jaxtyping import Array, Float

from jaxsing.dynamics.problem import LATEST_TIME, Problem
from jaxsing.dynamics.rules import RULES
from jaxsing.dynamics.rules.base import Rule
from jaxsing.landscape.task import Task
from jaxsing.network.activations import name_of
from jaxsing.network.checks import bounded, is_traced, scalar

_DEFAULT: Any = np.array(np.nan)  # A number, so that giving a target compiles nothing.


def checked_time(name: str, value: Any) -> Float[Array, ""]:
    """Check an end time."""
    return scalar(name, value, at_least=0, at_most=LATEST_TIME)


def checked_rule(rule: Any, task: Task) -> type[Rule]:
    """The rule of this name, if it can learn this task."""
    if rule not in list(RULES):
        raise ValueError(f"rule must be one of {list(RULES)}, got {rule!r}")
    if rule != "gradient":
        task.require_plain(f"rule={rule!r}")
    if task.data is not None and task.form.rescales:
        raise ValueError(
            f"a flow on a data set does not support {name_of(task.form.activation)}, "
            "because its field jumps at every sample; softplus and gelu are smooth"
        )
    return RULES[rule]


def checked_settings(
    rule: str, tol: Any, target_loss: Any, damping: Any
) -> tuple[Float[Array, ""], Float[Array, ""], Float[Array, ""]]:
    """Check the settings that `make_problem` takes."""
    if damping is not None and RULES[rule].dampings is None:
        raise ValueError(f"damping has no meaning for rule={rule!r}")
    least, default, most = RULES[rule].dampings or (0.0, 0.0, 0.0)
    return (
        scalar("tol", tol, at_least=1e-14, at_most=0.1),
        _DEFAULT if target_loss is None else scalar("target_loss", target_loss, at_least=1e-300),
        scalar("damping", default if damping is None else damping, at_least=least, at_most=most),
    )


def rule_settings(rule: str, problem: Problem) -> dict[str, Any]:
    """The rule's name, with any damping and any weight decay."""
    damping = problem.damping if RULES[rule].dampings else None
    numbers = {"damping": damping, "weight_decay": problem.task.weight_decay}
    return {"rule": rule} | {name: n.tolist() for name, n in numbers.items() if n is not None}


def rate_pair(rate: Any) -> tuple[Any, Any]:
    """`rate` as (inner, outer)."""
    if isinstance(rate, tuple) and len(rate) != 2:
        raise ValueError(f"rate as a tuple must be (inner, outer), got {len(rate)} entries")
    return rate if isinstance(rate, tuple) else (rate, rate)


def checked_rates(rule: str, rate: Any) -> tuple[Float[Array, "..."], Float[Array, "..."]]:
    """Check `rate`, and give it as (inner, outer)."""
    pair = rate_pair(rate)
    inner, outer = (bounded("rate", part, at_least=0, at_most=1e50) for part in pair)
    try:
        np.broadcast_shapes(inner.shape, outer.shape)
    except ValueError:
        raise ValueError(
            f"the two parts of rate must broadcast, got shapes {inner.shape} and {outer.shape}"
        ) from None
    if not is_traced(pair) and ((np.asarray(inner) == 0) & (np.asarray(outer) == 0)).any():
        raise ValueError("rate must be above 0 for at least one layer")
    if rule == "bpwa" and not is_traced(pair) and (np.asarray(inner) != np.asarray(outer)).any():
        raise ValueError("rule='bpwa' takes one rate, because it solves for the output weights")
    return inner, inner if rule == "bpwa" else outer

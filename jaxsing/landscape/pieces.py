"""Cut long code on scalars into pieces that XLA can put into one kernel.

XLA cuts any function of over 2,000 operations by itself, and then computes a value afresh for each
use, which takes exponential time. A call would be inlined first. So each piece here is the
combining function of a reduction over copies of its inputs, which the compiler runs just once.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.core import Literal
from jaxtyping import Array

_LONGEST = 1400  # Operations. The rest is room for constants, and for passing values on.
_MOST_PIECES = 4  # Side by side. Any more are nested.


def in_pieces(function: Callable[..., list[Array]], *numbers: Array) -> list[Array]:
    """`function(*numbers)`, for a function that has no constant results."""
    jaxpr = jax.make_jaxpr(function)(*numbers).jaxpr
    needed, equations = set(_variables(jaxpr.outvars)), []
    for eqn in reversed(jaxpr.eqns):
        if needed.intersection(eqn.outvars):
            needed.update(_variables(eqn.invars))
            equations.append(eqn)
    return _evaluate(equations[::-1], dict(zip(jaxpr.invars, numbers, strict=True)), jaxpr.outvars)


def as_number(value: Any) -> Array:
    """A value of any type as a float."""
    return lax.convert_element_type(value, np.float64)


def _evaluate(equations: list, values: dict, wanted: list) -> list[Array]:
    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, Literal) else values[atom]

    if len(equations) <= _LONGEST:
        for eqn in equations:
            values[eqn.outvars[0]] = eqn.primitive.bind(*map(read, eqn.invars), **eqn.params)
        return [read(atom) for atom in wanted]
    length = math.ceil(len(equations) / min(math.ceil(len(equations) / _LONGEST), _MOST_PIECES))
    for first in range(0, len(equations), length):
        piece, rest = equations[first : first + length], equations[first + length :]
        later = {*_variables(wanted), *(var for eqn in rest for var in _variables(eqn.invars))}
        inputs = {var: values[var] for e in piece for var in _variables(e.invars) if var in values}
        outputs = [eqn.outvars[0] for eqn in piece if eqn.outvars[0] in later]
        values.update(zip(outputs, _call(piece, inputs, outputs), strict=True))
    return [read(atom) for atom in wanted]


def _call(piece: list, inputs: dict, outputs: list) -> list[Array]:
    """A reduction has as many results as inputs, so both are padded with zeros."""

    def padded(values: Any) -> list[Any]:
        spare = max(len(inputs), len(outputs)) - len(values)
        return [*map(as_number, values), *[np.float64(0)] * spare]

    def typed(variables: Any, numbers: list[Array]) -> list[Array]:
        pairs = zip(variables, numbers, strict=False)
        return [lax.convert_element_type(number, var.aval.dtype) for var, number in pairs]

    def combine(_: list[Array], numbers: list[Array]) -> list[Array]:
        values = dict(zip(inputs, typed(inputs, numbers), strict=True))
        return padded(_evaluate(piece, values, outputs))

    # As the first values too, the inputs are computed before the reduction's loop and not in it.
    numbers = padded(inputs.values())
    results = lax.reduce([lax.broadcast(x, (3,)) for x in numbers], numbers, combine, [0])
    # If any result is unused, StableHLO searches `combine` for its sources, in exponential time.
    for zero in results[len(outputs) :]:
        results[0] = lax.sub(results[0], zero)
    return typed(outputs, results)


def _variables(atoms: list) -> list:
    return [atom for atom in atoms if not isinstance(atom, Literal)]

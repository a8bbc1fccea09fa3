"""Cut long code on scalars into pieces that XLA can put into one kernel.

XLA cuts any function of over 2,000 operations by itself, and then computes a value afresh for each
use, which takes exponential time. A call would be inlined first. So each piece here is the
combining function of a reduction over copies of its inputs, which the compiler runs just once.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax
from jax.extend.core import Literal
from jaxtyping import Array

_LONGEST = 1900  # Operations, with parameters and constants. XLA's passes may add a few.
_PIECE = 1400


class TooWideError(Exception):
    """The code holds so many values at once that passing them on would itself be too long."""


class _Piece(NamedTuple):
    equations: list
    inputs: list
    outputs: list

    @property
    def width(self) -> int:
        """A reduction has as many results as inputs, so the fewer are padded with zeros."""
        return max(len(self.inputs), len(self.outputs))

    @property
    def conversions(self) -> int:
        """The operations that change its inputs and outputs to floats, or back."""
        return sum(var.aval.dtype != np.float64 for var in self.inputs + self.outputs)

    @property
    def cost(self) -> int:
        """The operations that calling it takes."""
        return len(self.inputs) + 2 * self.width - len(self.outputs) + self.conversions


def in_pieces(function: Callable[..., list[Array]], *numbers: Array) -> list[Array]:
    """`function(*numbers)`, for use within a reduction over that many numbers."""
    jaxpr = jax.make_jaxpr(function)(*numbers).jaxpr
    needed, equations = set(_variables(jaxpr.outvars)), []
    for eqn in reversed(jaxpr.eqns):
        if needed.intersection(eqn.outvars):
            needed.update(_variables(eqn.invars))
            equations.append(eqn)
    values = dict(zip(jaxpr.invars, numbers, strict=True))
    return _evaluate(equations[::-1], values, jaxpr.outvars, _LONGEST - 3 * len(numbers))


def as_number(value: Any) -> Array:
    """A value of any type as a float."""
    return lax.convert_element_type(value, np.float64)


def _evaluate(equations: list, values: dict, wanted: list, room: int) -> list[Array]:
    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, Literal) else values[atom]

    constants = {float(x.val) for eqn in equations for x in eqn.invars if isinstance(x, Literal)}
    if len(equations) + len(constants) <= room:
        for eqn in equations:
            values[eqn.outvars[0]] = eqn.primitive.bind(*map(read, eqn.invars), **eqn.params)
        return [read(atom) for atom in wanted]
    # Where short pieces are too many to call, longer ones are cut again.
    for count in range(min(math.ceil(len(equations) / _PIECE) + 1, 8), 1, -1):
        pieces = _cut(equations, count, wanted)
        if sum(piece.cost for piece in pieces) <= room:
            for piece in pieces:
                values.update(zip(piece.outputs, _call(piece, values), strict=True))
            return [read(atom) for atom in wanted]
    raise TooWideError


def _cut(equations: list, count: int, wanted: list) -> list[_Piece]:
    length, later, pieces = math.ceil(len(equations) / count), set(_variables(wanted)), []
    for first in reversed(range(0, len(equations), length)):
        own = equations[first : first + length]
        made = dict.fromkeys(eqn.outvars[0] for eqn in own)
        inputs = dict.fromkeys(v for eqn in own for v in _variables(eqn.invars) if v not in made)
        pieces.append(_Piece(own, list(inputs), [var for var in made if var in later]))
        later.update(inputs)
    return pieces[::-1]


def _call(piece: _Piece, values: dict) -> list[Array]:
    def padded(values: list) -> list[Any]:
        return [*map(as_number, values), *[np.float64(0)] * (piece.width - len(values))]

    def typed(variables: list, numbers: list[Array]) -> list[Array]:
        pairs = zip(variables, numbers, strict=False)
        return [lax.convert_element_type(number, var.aval.dtype) for var, number in pairs]

    def combine(_: list[Array], numbers: list[Array]) -> list[Array]:
        own = dict(zip(piece.inputs, typed(piece.inputs, numbers), strict=True))
        room = _LONGEST - len(piece.inputs) - piece.conversions
        return padded(_evaluate(piece.equations, own, piece.outputs, room))

    # As the first values too, the inputs are computed before the reduction's loop and not in it.
    numbers = padded([values[var] for var in piece.inputs])
    results = lax.reduce([lax.broadcast(x, (3,)) for x in numbers], numbers, combine, [0])
    # If any result is unused, StableHLO searches `combine` for its sources, in exponential time.
    for zero in results[len(piece.outputs) :]:
        results[0] = lax.sub(results[0], zero)
    return typed(piece.outputs, results)


def _variables(atoms: list) -> list:
    return [atom for atom in atoms if not isinstance(atom, Literal)]

"""Rewrite traced code on small arrays as code on their single entries.

An array becomes a NumPy array of objects. Moving entries about then costs nothing at run time,
zeros and ones drop out, and what two entries have in common is computed once.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax
from jax.extend.core import jaxprs_in_params

Entries = np.ndarray  # Of objects: NumPy scalars where the value is known, and tracers elsewhere.

_FOLDED: dict[str, Any] = {"and": operator.and_, "or": operator.or_, "not": np.invert} | {
    name: getattr(operator, name)
    for name in ["add", "sub", "mul", "neg", "eq", "ne", "lt", "le", "gt", "ge"]
}
_COMMUTATIVE = {"add", "mul", "and", "or", "max", "min"}
_REDUCTIONS = {"reduce_sum": lax.add_p, "reduce_max": lax.max_p, "reduce_min": lax.min_p}
_REDUCTIONS |= {"reduce_and": lax.and_p, "reduce_or": lax.or_p}


def entries(values: Sequence[Any], shape: tuple[int, ...]) -> Entries:
    """These values in an array of this shape."""
    return np.fromiter(values, object, len(values)).reshape(shape)


def has_while(jaxpr: Any) -> bool:
    """Whether there is a loop in it whose length is not known."""
    return any(
        eqn.primitive is lax.while_p or any(map(has_while, jaxprs_in_params(eqn.params)))
        for eqn in jaxpr.eqns
    )


class Scalars:
    """Evaluates jaxprs entry by entry, within one trace. Loops of known length are written out.

    `loop(eqn, operands)` evaluates any other loop.
    """

    def __init__(self, loop: Callable[..., list[Entries]] | None = None) -> None:
        self._loop = loop
        self._seen: dict[tuple, tuple] = {}

    def evaluate(self, closed: Any, *arguments: Entries) -> list[Entries]:
        """The results of a closed jaxpr."""
        jaxpr = closed.jaxpr
        given = [*map(_known, closed.consts), *arguments]
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))

        def read(atom: Any) -> Entries:
            return _known(atom.val, atom.aval.dtype) if hasattr(atom, "val") else values[atom]

        for eqn in jaxpr.eqns:
            results = self._equation(eqn, [read(atom) for atom in eqn.invars])
            for var, result in zip(eqn.outvars, results, strict=True):
                whole = result if isinstance(result, np.ndarray) else entries([result], ())
                values[var] = whole.reshape(var.aval.shape)
        return [read(atom) for atom in jaxpr.outvars]

    def _equation(self, eqn: Any, operands: list[Entries]) -> Sequence[Any]:
        name, params, shape = eqn.primitive.name, eqn.params, eqn.outvars[0].aval.shape
        inner = list(jaxprs_in_params(params))
        if self._loop and (name == "while" or (name == "scan" and has_while(inner[0]))):
            return self._loop(eqn, operands)
        if name == "scan":
            fixed = len(operands) - len(eqn.outvars)
            for _ in range(params["length"]):
                operands[fixed:] = self.evaluate(params["jaxpr"], *operands)
            return operands[fixed:]
        if inner:
            return self.evaluate(params.get("jaxpr") or params["call_jaxpr"], *operands)
        if name in _REDUCTIONS:
            terms = np.moveaxis(operands[0], params["axes"], range(len(params["axes"])))
            combine = functools.partial(self._each, _REDUCTIONS[name], {})
            return [functools.reduce(combine, terms.reshape(-1, *shape, 1))]
        if name in ("gather", "dynamic_slice"):
            return [self._look_up(eqn, *operands)]
        moved = _move(name, params, shape, operands)
        return [self._each(eqn.primitive, params, *operands)] if moved is None else moved

    def _look_up(self, eqn: Any, table: Entries, *index: Entries) -> Entries:
        """An index that is not known picks among the rows of the first axis."""
        shape = eqn.outvars[0].aval.shape
        if eqn.primitive.name == "dynamic_slice" and _is_known(index[0].item()):
            return table[_window(index, shape)]
        rows = table.reshape(len(table), -1)
        if rows.shape[1] != 1:
            raise NotImplementedError(f"cannot write {eqn} entry by entry")
        picked = rows[0]
        for number, row in enumerate(rows[1:], 1):
            reached = self._each(lax.ge_p, {}, index[0], _known(number, eqn.invars[1].aval.dtype))
            picked = self._each(lax.select_n_p, {}, reached.ravel(), picked, row)
        return np.broadcast_to(picked, index[0].size)

    def _each(self, primitive: Any, params: dict, *operands: Entries) -> Entries:
        together = np.broadcast(*operands)
        results = [self._one(primitive, params, *values) for values in together]
        return entries(results, together.shape)

    def _one(self, primitive: Any, params: dict, *values: Any) -> Any:
        name = primitive.name
        if (simpler := _simplify(name, params, values)) is not None:
            return simpler
        keys = [repr(value) if _is_known(value) else str(id(value)) for value in values]
        key = (name, str(params), *(sorted(keys) if name in _COMMUTATIVE else keys))
        if key not in self._seen:
            shape = max(value.shape for value in values)  # An entry may be a vector over lanes.
            alike = [x if x.shape == shape else lax.broadcast(x, shape) for x in values]
            # Keeping the operands keeps their ids from being used again.
            self._seen[key] = (primitive.bind(*alike, **params), values)
        return self._seen[key][0]


def _simplify(name: str, params: dict, values: tuple) -> Any:
    """The result, if it takes no work at run time."""
    if name == "convert_element_type":
        if values[0].dtype == params["new_dtype"]:
            return values[0]
        return values[0].astype(params["new_dtype"]) if _is_known(values[0]) else None
    if name == "select_n" and _is_known(values[0]):
        return values[1 + int(values[0])]
    if name in _FOLDED and all(map(_is_known, values)):
        with np.errstate(all="ignore"):
            return _FOLDED[name](*values)
    if name in ("add", "sub", "mul"):
        for constant, other in [values[::-1], values][: 1 if name == "sub" else 2]:
            if _is_known(constant) and constant == (name == "mul"):
                return other
            if _is_known(constant) and constant == 0:
                return constant
    return None


def _move(name: str, params: dict, shape: tuple, operands: list[Entries]) -> Sequence[Any] | None:
    """The results of an operation that only moves entries, and `None` for any other."""
    match name, operands:
        case (("reshape" | "squeeze" | "copy" | "stop_gradient" | "optimization_barrier"), _):
            return operands
        case "broadcast_in_dim", [array]:
            lengths = dict(zip(params["broadcast_dimensions"], array.shape, strict=True))
            spaced = array.reshape([lengths.get(axis, 1) for axis in range(len(shape))])
            return [np.broadcast_to(spaced, shape)]
        case "transpose", [array]:
            return [array.transpose(params["permutation"])]
        case "slice", [array]:
            strides = params["strides"] or [1] * array.ndim
            return [array[*map(slice, params["start_indices"], params["limit_indices"], strides)]]
        case "concatenate", _:
            return [np.concatenate(operands, params["dimension"])]
        case "stack", _:
            return [np.stack(operands, params["axis"])]
        case "unstack", [array]:
            return list(np.moveaxis(array, params["axis"], 0))
        case "split", [array]:
            return np.split(array, np.cumsum(params["sizes"])[:-1], params["axis"])
        case "iota", _:
            return [_known(np.indices(shape)[params["dimension"]], params["dtype"])]
        case "pad", [array, filling]:
            corner = [_known(low) for low, _, _ in params["padding_config"]]
            return [_paste(np.broadcast_to(filling, shape), array, corner)]
        case "dynamic_update_slice", [array, part, *corner]:
            return [_paste(array, part, corner)]
    return None


def _paste(array: Entries, part: Entries, corner: Sequence[Entries]) -> Entries:
    array = array.copy()
    array[_window(corner, part.shape)] = part
    return array


def _window(corner: Sequence[Entries], shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(at.item(), at.item() + side) for at, side in zip(corner, shape, strict=True))


def _known(value: Any, dtype: Any = None) -> Entries:
    array = np.asarray(value, dtype)
    return entries(list(array.flat), array.shape)


def _is_known(value: Any) -> bool:
    return isinstance(value, np.generic)

"""Check a formula that was derived by hand against autodiff, or against any other reference."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxsing.landscape.arguments import check_network
from jaxsing.network.checks import check_range, real_numbers, scalar, whole_number
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.order import flatten, unflatten
from jaxsing.singular.probes import probes
from jaxsing.singular.verification import Verification

Formula = Callable[[MLP], Any]

_STRUCTURAL_ZERO = 1e-13  # An entry that stays below this share of the largest is only rounding.


def verify(
    derivation: Formula,
    reference: Formula,
    *,
    derivative: int = 0,
    units: int = 2,
    inputs: int = 2,
    scale: Any = 1.0,
    points: int = 32,
    seed: int = 0,
    students: MLP | None = None,
    tol: float = 1e-9,
) -> Verification:
    """Compare two formulas on random students, and on students close to each singular region.

    The error of an entry is relative to the larger of its reference value and its mean size on
    the random students. NaN or infinity on either side fails.

    Args:
        derivation: Your formula: a function of one student that returns a number, an array or an
            `MLP`, which is flattened. It need not be written in JAX.
        reference: A function like it.
        derivative: 1 or 2 compares with that derivative of `reference`, by autodiff. Each adds a
            last axis, in the order of `flatten`.
        units, inputs: The shape of the students.
        scale: The typical size of Jᵢ and wᵢ. A tuple is `(inner, outer)`.
        points: How many students to draw for each region.
        seed: Of those draws.
        students: One or many students of your own to test on as well. They set the shape.
        tol: The largest error that passes.

    >>> import numpy as np, jaxsing as js
    >>> teacher = js.guo.teacher()
    >>> def gradient(net):  # Of the sum of squares of the output weights.
    ...     return js.MLP(np.zeros((2, 2)), 2 * net.outer)
    >>> js.verify(gradient, lambda net: (net.outer**2).sum(), derivative=1).passed
    True
    """
    for name, formula in [("derivation", derivation), ("reference", reference)]:
        if not callable(formula):
            raise TypeError(f"{name} must be a function of a student, got {formula!r:.80}")
    if whole_number("derivative", derivative, at_least=0) > 2:
        raise ValueError(f"derivative must be 0, 1 or 2, got {derivative}")
    tol = float(scalar("tol", tol, at_least=0))
    regions = _regions(units, inputs, scale, points, seed, students)
    if derivative:
        reference = _differentiate(reference, derivative)

    sizes = (np.abs(_values("reference", reference, student)) for student in regions["random"])
    typical = sum(np.where(np.isfinite(size), size, 0) for size in sizes) / points
    largest = np.max(typical, initial=0) or 1.0
    typical = np.where(typical > _STRUCTURAL_ZERO * largest, typical, largest)
    worst = {
        region: max(
            (_compare(derivation, reference, student, typical) for student in members),
            key=lambda finding: finding[0],
        )
        for region, members in regions.items()
    }
    errors = {region: finding[0] for region, finding in worst.items()}
    return Verification(errors, tol, *worst[max(errors, key=errors.__getitem__)][1:])


def _regions(
    units: int, inputs: int, scale: Any, points: int, seed: int, students: MLP | None
) -> dict[str, list[MLP]]:
    if students is not None:
        check_network("students", students, single=False)
        units, inputs = students.units, students.inputs
    units, inputs = whole_number("units", units), whole_number("inputs", inputs)
    points = whole_number("points", points, at_least=4)
    check_range("scale", scale, at_least=1e-50, at_most=1e50)
    if np.shape(scale) not in [(), (2,)]:
        raise ValueError(f"scale must be a number or (inner, outer), got {scale!r:.80}")
    require_memory(f"{points:,} points", 4 * points * (2000 + 24 * units * (inputs + 1)))
    inner, outer = np.broadcast_to(scale, 2)
    drawn = probes(points, units, inputs, (inner, outer), whole_number("seed", seed, at_least=0))
    regions = {name: [MLP(r[:, :-1], r[:, -1]) for r in rows] for name, rows in drawn.items()}
    if students is not None and students.outer.size:
        layers = (
            np.reshape(students.inner, (-1, units, inputs)),
            np.reshape(students.outer, (-1, units)),
        )
        regions["given"] = list(map(MLP, *map(np.asarray, layers)))
    return regions


def _differentiate(formula: Formula, order: int) -> Formula:
    @jax.jit
    def derivative(student: MLP) -> Any:
        def of_vector(vector: jax.Array) -> Any:
            return _flat(formula(unflatten(vector, student)))

        return (jax.jacrev if order == 1 else jax.hessian)(of_vector)(flatten(student))

    def checked(student: MLP) -> Any:
        try:
            return derivative(student)
        except jax.errors.JAXTypeError as error:
            raise TypeError(
                "reference must be written in jax.numpy, with no branch on the weights, "
                "for autodiff to differentiate it"
            ) from error

    return checked


def _flat(result: Any) -> Any:
    return flatten(result) if isinstance(result, MLP) else result


def _values(name: str, formula: Formula, student: MLP) -> np.ndarray:
    values = real_numbers(f"the result of {name}", _flat(formula(student)))
    if not values.size:
        raise ValueError(f"the result of {name} is empty, so there is nothing to check")
    return values


def _compare(
    derivation: Formula, reference: Formula, student: MLP, typical: np.ndarray
) -> tuple[float, MLP, tuple[int, ...], float, float]:
    """The largest error at one student, and the last four fields of a `Verification`."""
    derived = _values("derivation", derivation, student)
    expected = _values("reference", reference, student)
    if derived.shape != expected.shape:
        raise ValueError(
            f"derivation gives shape {derived.shape} and reference gives {expected.shape}; "
            "to compare with a gradient or a Hessian of reference, give derivative=1 or 2"
        )
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.abs(derived - expected) / np.maximum(np.abs(expected), typical)
    errors = np.where(np.isnan(errors), np.inf, errors)
    entry = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    return float(errors[entry]), student, entry, float(derived[entry]), float(expected[entry])

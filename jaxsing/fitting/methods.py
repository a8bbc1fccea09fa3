"""What a training method gives the loop."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol

from jaxtyping import Array, Bool

from jaxsing.fitting.architecture import Vector
from jaxsing.fitting.objective import Point, Problem


class Move(NamedTuple):
    """A method's verdict on one trial, and its next."""

    point: Point
    accepted: Bool[Array, ""]  # The trial counts as an iteration.
    stuck: Bool[Array, ""]  # No further trial is worth making.
    broken: Bool[Array, ""]  # The gradient is not finite.
    trial: Vector
    memory: Any


class Method(Hashable, Protocol):
    """The first trial is the start itself, so a method needs no evaluation to begin."""

    def begin(self, problem: Problem, weights: Vector) -> Any:
        """The memory before the first trial."""

    def step(self, problem: Problem, memory: Any, trial: Vector) -> Move:
        """Evaluate a trial, and choose the next."""

"""The Rosenbrock step as a diffrax solver."""

from collections.abc import Callable
from typing import Any, ClassVar

import diffrax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsing.dynamics import tableau
from jaxsing.dynamics.rosenbrock import rosenbrock_step
from jaxsing.dynamics.rules import Rule
from jaxsing.landscape.base import Weights


class _DenseOutput(diffrax.AbstractLocalInterpolation):
    t0: Any  # type: ignore[misc]
    t1: Any  # type: ignore[misc]
    y0: Weights
    y1: Weights
    bends: Float[Array, "3 k n+1"]

    def evaluate(self, t0: Any, t1: Any = None, left: bool = True) -> Weights:
        if t1 is not None:
            return self.evaluate(t1) - self.evaluate(t0)
        s = (t0 - self.t0) / jnp.where(self.t1 > self.t0, self.t1 - self.t0, 1.0)
        bend = self.bends[0] + s * (self.bends[1] + s * self.bends[2])
        return (1 - s) * self.y0 + s * (self.y1 + (1 - s) * bend)


class Rodas5P(diffrax.AbstractAdaptiveSolver):
    """Steinebach's L-stable Rosenbrock method of order 5, with dense output of order 4.

    This is the default solver of `flow` and `sweep`. It takes the field and its closed-form
    Jacobian from the learning rule that they pass to diffrax as `args`.
    """

    term_structure: ClassVar = diffrax.ODETerm
    interpolation_cls: ClassVar[Callable[..., _DenseOutput]] = _DenseOutput

    def order(self, terms: Any) -> int:
        """The order of convergence."""
        return tableau.ORDER

    def init(self, terms: Any, t0: Any, t1: Any, y0: Weights, args: Any) -> None:
        """The method carries no state from step to step."""
        if not isinstance(args, Rule):
            raise TypeError("Rodas5P needs a learning rule as args. Use it through flow or sweep.")

    def step(
        self,
        terms: Any,
        t0: Any,
        t1: Any,
        y0: Weights,
        args: Rule,
        solver_state: None,
        made_jump: Any,
    ) -> tuple[Weights, Weights, dict[str, Any], None, Any]:
        """Take one trial step."""
        # Under vmap, members that have finished are asked for steps of length zero.
        step = rosenbrock_step(args, y0, jnp.where(t1 > t0, t1 - t0, 1e-100))
        bends = jnp.tensordot(jnp.array(tableau.DENSE), step.stages, 1)
        dense = {"y0": y0, "y1": step.weights, "bends": bends}
        return step.weights, step.error, dense, None, diffrax.RESULTS.successful

    def func(self, terms: Any, t0: Any, y0: Weights, args: Rule) -> Weights:
        """The field."""
        return terms.vf(t0, y0, args)

"""The function from a start to its fate, with labels that hold from one sweep to the next."""

from typing import Any

import numpy as np
from jaxtyping import Int

from jaxsing.basins.attractors import Attractors
from jaxsing.basins.census import unite
from jaxsing.basins.sweep import sweep
from jaxsing.dynamics.arguments import checked_rates
from jaxsing.landscape.arguments import checked_task
from jaxsing.network.mlp import MLP
from jaxsing.singular.labels import Outcome

Labels = Int[np.ndarray, "*batch"]

FIRST_ATTRACTOR = len(Outcome)  # A lower label is the outcome of a start with no attractor.


class Labeller:
    """Sweeps with fixed settings. Two starts get one label if outcome and attractor are equal.

    Attributes:
        attractors: All that have been seen, in the order that one sweep would give them.
        settings: As in `Basins`.
    """

    settings: dict[str, Any]

    def __init__(self, verb: str, starts: MLP, teacher: Any, options: dict[str, Any]) -> None:
        if options.get("store") is not None:
            raise ValueError(f"{verb} takes no store, because it runs many small sweeps")
        inner, outer = checked_rates(options.get("rule", "gradient"), options.get("rate", 1.0))
        if inner.ndim or outer.ndim:
            raise ValueError(f"rate must be a number or a tuple (inner, outer) for {verb}")
        self.teacher, self.options, self.rate = teacher, options, (float(inner), float(outer))
        extras = (options.get(name) for name in ("covariance", "weight_decay"))
        self.task, self.stand_in = checked_task(starts, teacher, *extras, name="starts")
        self.attractors = Attractors.none(starts.units, starts.inputs + self.task.form.inner_bias)
        self._numbers = np.full(FIRST_ATTRACTOR, -1, np.int32)

    def __call__(self, starts: MLP) -> Labels:
        """The label of each start."""
        basins = sweep(starts, self.teacher, **self.options)
        self.attractors, (old, new) = unite(
            [self.attractors, basins.attractors], self.task.form.flips
        )
        self.settings = basins.settings
        numbers = old[self._numbers]
        unseen = np.setdiff1d(np.arange(len(self.attractors), dtype=np.int32), numbers)
        self._numbers = np.concatenate([numbers, unseen])
        labels = np.append(self._numbers.argsort()[FIRST_ATTRACTOR:], -1)[new]
        return np.where(basins.attractor < 0, basins.outcome, labels[basins.attractor])

    def attractor(self, labels: Any) -> Int[np.ndarray, "*batch"]:
        """The row of `attractors` that each label now stands for, or −1."""
        return self._numbers[labels]

    def outcome(self, labels: Any) -> Int[np.ndarray, "*batch"]:
        """The code of `Outcome` that each label stands for."""
        known = self.attractors.outcome[self._numbers[FIRST_ATTRACTOR:]]
        return np.concatenate([np.arange(FIRST_ATTRACTOR, dtype=np.int8), known])[labels]

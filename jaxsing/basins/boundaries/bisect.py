"""Find the boundary between two starts, and the saddle that sits on it."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxsing.basins.boundaries.boundary import Boundary, Finding
from jaxsing.basins.boundaries.bracket import Bracket, narrow, typical_weights
from jaxsing.basins.boundaries.labeller import FIRST_ATTRACTOR, Labeller
from jaxsing.basins.boundaries.saddle import Saddle, Terrain, saddle_beside
from jaxsing.basins.boundaries.tracking import track
from jaxsing.landscape.arguments import check_network, check_networks
from jaxsing.network.checks import scalar, whole_number
from jaxsing.network.mlp import MLP
from jaxsing.network.order import from_rows, host_rows, own_copy
from jaxsing.singular.critical import Rows
from jaxsing.singular.labels import Outcome

_LOOSEST_TOL = 1e-6
_CLEAR_OF_ERROR = 100  # The width of a tracked bracket, over `tol`.
_LEAST_TRACKED_WIDTH = 1e-9
_DIVERGED = 30.0  # A weight, over the largest of its layer at the crossing and in the teacher.
_MOST_MISMATCHES = 3


def bisect(
    first: MLP, second: MLP, teacher: MLP, *, tol: Any = 1e-9, max_rounds: int = 50, **options: Any
) -> Boundary:
    """Find where the segment between two starts leaves the first one's basin, and the saddle there.

    The segment is narrowed to rounding. The boundary is then followed along the flow, between two
    runs that are bisected again whenever they part, until Newton's method finds a saddle close by.
    Check `status`: only `"saddle"` says that its two branches go to the boundary's two sides.

    Args:
        first: A start that reaches an attractor.
        second: A start that reaches another.
        teacher: The network that they learn.
        tol: As in `sweep`, and at most 1e-6. It limits the accuracy of the crossing.
        max_rounds: How often the two runs may part. With 0, only the crossing is found.
        options: Passed to `sweep`, such as `rule`, `rate` and `max_steps`.

    >>> import jaxsing as js
    >>> starts = js.grid(js.guo.table_1_start(), w2=[-1.0, 1.0])
    >>> boundary = js.bisect(starts[0], starts[1], js.guo.teacher())
    >>> print(boundary.status, f"{boundary.saddle.loss:.8e}", boundary.saddle.unstable)
    saddle 4.02355365e-04 1
    """
    ends = _checked_ends(first, second, teacher)
    tol = float(scalar("tol", tol, at_most=_LOOSEST_TOL))
    max_rounds = whole_number("max_rounds", max_rounds, at_least=0)
    if unfit := sorted(options.keys() & {"t_end", "axes"}):
        raise ValueError(f"bisect takes no {unfit[0]}: it runs single starts to their fates")
    labeller = Labeller("bisect", first, teacher, options | {"tol": tol})
    labeller.task.require_plain("bisect")
    terrain = Terrain.of(host_rows(teacher), labeller.rate, first.units)
    if (ends[0] != ends[1]).ravel()[~terrain.trained].any():
        raise ValueError(
            "first and second must be equal in the layer that rate freezes, "
            "or each start between them would have its own loss surface"
        )
    labels = _checked_fates(ends, labeller)

    # Two runs that begin closer than the integration error may both leave by the same side.
    width = max(_CLEAR_OF_ERROR * tol, _LEAST_TRACKED_WIDTH)
    whole = Bracket(ends, 0.0, 1.0, labels[0], labels[1], typical_weights(terrain.teacher))
    tracked = narrow(whole, labeller, width) or whole
    crossing = narrow(tracked, labeller, np.finfo(float).eps) or tracked
    status, saddle, final = _follow(
        track(tracked, terrain, labeller, width), crossing, terrain, labeller, max_rounds
    )

    def numbers(*labels: int) -> Any:
        return tuple(labeller.attractor(list(labels)).tolist())

    position = float(crossing.low + crossing.high) / 2
    return Boundary(
        position=position,
        start=own_copy(crossing.at(position)),
        bracket=own_copy(crossing.pair),
        sides=numbers(crossing.near, crossing.far),
        ends=numbers(*labels),
        attractors=labeller.attractors,
        status=status,
        saddle=saddle and dataclasses.replace(saddle, branches=numbers(*saddle.branches)),
        final=own_copy(final),
    )


def _follow(
    path: Iterator[Rows], crossing: Bracket, terrain: Terrain, labeller: Labeller, max_rounds: int
) -> tuple[Finding, Saddle | None, Rows]:
    state = crossing.pair.mean(0)
    if crossing.far < FIRST_ATTRACTOR:
        return Finding.NO_ATTRACTOR, None, state
    largest = _DIVERGED * np.maximum(typical_weights(state), crossing.typical)
    saddle, rounds, mismatches = None, 0, 0
    for state in itertools.islice(path, max_rounds):
        rounds += 1
        if (np.abs(state) > largest).any():
            return Finding.DIVERGING, None, state
        saddle = saddle_beside(state, terrain, labeller, crossing.near)
        # With more unstable directions, the boundary only passes by and goes on.
        if saddle is not None and saddle.unstable == 1:
            if saddle.branches == (crossing.near, crossing.far):
                return Finding.SADDLE, saddle, state
            if (mismatches := mismatches + 1) == _MOST_MISMATCHES:
                break
    if saddle is not None:
        return Finding.UNVERIFIED, saddle, state
    return Finding.UNDECIDED if rounds == max_rounds else Finding.LOST, None, state


def _checked_ends(first: MLP, second: MLP, teacher: MLP) -> np.ndarray:
    for name, end in {"first": first, "second": second}.items():
        check_network(name, end, single=True)
        check_networks(end, teacher, name)
    if first.units != second.units:
        raise ValueError(
            f"first and second must have the same width, got {first.units} and {second.units} units"
        )
    return np.stack([host_rows(first), host_rows(second)])


def _checked_fates(ends: np.ndarray, labeller: Labeller) -> list[int]:
    labels = labeller(from_rows(ends)).tolist()
    outcomes = [Outcome(code).name for code in labeller.outcome(labels)]
    for name, label, outcome in zip(["first", "second"], labels, outcomes, strict=True):
        if label < FIRST_ATTRACTOR:
            raise ValueError(f"{name} must reach an attractor, but it ends as {outcome} with none")
    if labels[0] == labels[1]:
        raise ValueError(
            f"first and second reach the same attractor, which is {outcomes[0]}, so no boundary "
            "need lie between them"
        )
    return labels

"""The table of the attractors: how much each attracts, and the network that it is."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int

from jaxsing.basins.deferred import row_shape
from jaxsing.basins.statistics.groups import Groups, names_of
from jaxsing.basins.statistics.intervals import checked_confidence
from jaxsing.basins.statistics.shares import share_columns
from jaxsing.network.checks import whole_number
from jaxsing.network.form import Form
from jaxsing.network.order import LAYERS, from_layers, host_rows, places, weight_names
from jaxsing.singular.critical import polish
from jaxsing.singular.labels import Outcome, Singularity

if TYPE_CHECKING:
    from pandas import DataFrame  # type: ignore[import-untyped]

    from jaxsing.basins.result import Basins

_MOST_WEIGHTS = 2000


def attractor_table(basins: "Basins", by: str, largest: int | None, confidence: Any) -> "DataFrame":
    """See `Basins.attractor_table`."""
    if by not in ("attractor", "family"):
        raise ValueError(f"by must be 'attractor' or 'family', got {by!r:.80}")
    if (size := math.prod(row_shape(basins.starts))) > _MOST_WEIGHTS:
        raise ValueError(
            f"attractor_table is for at most {_MOST_WEIGHTS:,} weights, got {size:,}; "
            "use share_table and basins.attractors"
        )
    most = None if largest is None else whole_number("largest", largest)
    level, groups = checked_confidence(confidence), Groups(basins, by)
    attractors = basins.attractors
    rows = np.flatnonzero(groups.keys % groups.labels.count < groups.labels.limits)
    if most is not None:
        rows = rows[np.argsort(-groups.counts[rows], kind="stable")[:most]]
    runs = _furthest_runs(groups)[rows]
    found, (task, teacher) = _gather(basins, runs), basins.task
    number, singularity = found["attractor"], found["singularity"]

    layers = {name: found.get(f"final_{name}") for name in LAYERS}
    states, teachers = host_rows(from_layers(task.form.activation, **layers)), host_rows(teacher)
    teachers = teachers.reshape(-1, *teachers.shape[-2:])[attractors.teacher[number]]
    names, like = weight_names(basins.starts), np.empty(states.shape[1:])
    rates = (found[f"{layer}_rate"][:, None, None] for layer in ("outer", "inner"))
    trained = (np.where(task.form.is_outer(like), *rates) > 0) & task.form.exists(like)
    trained = trained.reshape(len(states), like.size)
    outcome = attractors.outcome[number]
    weights, at_limit, loss, spectra = polish(
        states, teachers, trained, outcome != Outcome.CHANNEL, task
    )
    # Runs with other frozen weights can share an attractor, so a minimum gives its own loss.
    loss = np.where(at_limit & (outcome == Outcome.MINIMUM), loss, attractors.loss[number])

    copies = np.bincount(attractors.family)[attractors.family[number]]
    eigenvalues = trained.sum(1).max(initial=0) or len(names)
    columns = {
        **({"copies": copies} if by == "family" else {}),
        **share_columns(groups, groups.counts[rows], level),
        "loss": loss,
        "singularity": names_of(Singularity, singularity),
        "run": runs,
        "at_limit": at_limit,
        **dict(zip(names, weights.reshape(trained.shape).T[places(basins.starts)], strict=True)),
        **{f"eigenvalue_{i + 1}": spectra[:, i] for i in range(eigenvalues)},
    }
    return groups.table(groups.keys[rows], columns)


def _furthest_runs(groups: Groups) -> Int[np.ndarray, " groups"]:
    """The first run with the lowest loss in each group, as an index into the flattened batch."""
    lowest, runs = np.full(len(groups), np.inf), np.zeros(len(groups), np.int64)
    for block, group, (loss,) in groups.read("loss"):
        before = lowest[group]
        np.fmin.at(lowest, group, loss)
        winners = np.flatnonzero((loss < before) & (loss == lowest[group]))
        improved, first = np.unique(group[winners], return_index=True)
        runs[improved] = block.first + winners[first]
    return runs


def _gather(basins: "Basins", runs: Int[np.ndarray, " a"]) -> dict[str, np.ndarray]:
    """What the table needs of these runs. Blocks that hold none of them are not read."""
    count, starts = len(runs), basins.starts
    layers = Form.of(starts).layers(starts.units, starts.inputs)
    found = {
        "attractor": np.empty(count, np.int64),
        "singularity": np.empty(count, np.int64),
        **{f"final_{name}": np.empty((count, *shape)) for name, shape in layers.items()},
        "inner_rate": np.empty(count),
        "outer_rate": np.empty(count),
    }
    order = runs.argsort()
    ascending = runs[order]
    for block, _ in basins.blocks():
        here = order[slice(*ascending.searchsorted([block.first, block.first + block.size]))]
        for name, column in found.items() if len(here) else ():
            array, own = basins.arrays[name], column.shape[1:]
            # The rates only broadcast against the batch.
            lengths = array.shape[: len(array.shape) - len(own)]
            region = zip(block.region[len(block.region) - len(lengths) :], lengths, strict=True)
            part = array[tuple(span if length > 1 else slice(1) for span, length in region)]
            part = np.broadcast_to(part, block.shape + own).reshape(block.size, *own)
            column[here] = part[runs[here] - block.first]
    return found

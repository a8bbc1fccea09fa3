"""Learning from samples: online, in mini-batches or on a whole set."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxsing.dynamics.arguments import checked_rates
from jaxsing.dynamics.stochastic.batches import make_layout
from jaxsing.dynamics.stochastic.blocks import Starts, train
from jaxsing.dynamics.stochastic.data import Arrays, checked_source
from jaxsing.dynamics.stochastic.descent import Task
from jaxsing.dynamics.stochastic.schedule import count_steps, record_steps
from jaxsing.dynamics.stochastic.training import Training
from jaxsing.network.checks import check_range, is_traced, whole_number
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP
from jaxsing.network.optimizers import is_built, refuse_second_rate
from jaxsing.network.order import host_rows

_DEFAULT_RATE = 0.05  # That of the paper's online experiment.


def sgd(
    students: MLP,
    teacher: MLP | None = None,
    *,
    steps: int | None = None,
    epochs: int | None = None,
    t_end: Any = None,
    rate: Any = None,
    optimizer: Any = None,
    data: Any = None,
    batch_size: int | str = 1,
    shuffle: bool = False,
    noise: Any = 0.0,
    seed: Any = 0,
    points: int = 200,
    spacing: str = "log",
    progress: Callable[[int], Any] | None = None,
) -> Training:
    """Learn by θ ← θ − η · mean of ∂l/∂θ over a batch: the paper's eqs. (9) and (12).

    `students`, `rate` and `seed` broadcast against each other, with one run for each entry. It
    uses every core, or the GPU if JAX has one and a step is large enough.

    Args:
        students: The start, or many as one `MLP` with leading axes.
        teacher: The network that labels the samples, and that the exact loss refers to. It may be
            left out if `data` is arrays.
        steps: The number of steps. Give this, `epochs` or `t_end`.
        epochs: The number of passes over a fixed set.
        t_end: The time to reach, where t = η · steps.
        rate: η, by default 0.05. A tuple is `(inner, outer)`, so `(0.05, 0)` freezes the output
            weights.
        optimizer: A function from η to an optax optimiser, such as `optax.adam`. One that is
            already built holds its own rate, and then t counts steps. The default is plain
            gradient descent.
        data: `None` for fresh samples, a number for a fixed set of that size for each seed, or
            arrays `(x, y)`.
        batch_size: The samples in a step, or `"all"` for the whole set.
        shuffle: Whether each pass over a fixed set takes a new random order.
        noise: The standard deviation of the noise that is added to the teacher's labels.
        seed: A whole number, or an array or range of them. It fixes the samples and their order.
        points: How many records to make, at most one for each step.
        spacing: Whether they are even on a `"log"` or a `"linear"` time axis.
        progress: Called with the steps taken since its last call, summed over the runs.

    >>> import jaxsing as js
    >>> start, teacher = js.guo.table_1_start(), js.guo.teacher()
    >>> runs = js.sgd(start, teacher, data=15_000, epochs=200, noise=0.05, seed=range(20))
    >>> runs.loss.shape, float(runs.t[-1]), bool((runs.loss[:, -1] < 2e-4).all())
    ((20, 200), 150000.0, True)
    """
    if is_traced((students, teacher, steps, epochs, t_end, rate, data, noise, seed)):
        raise TypeError("sgd cannot run under jit, vmap or grad; give it a batch of starts")
    source, size = checked_source(students, teacher, data, noise)
    batch = _checked_batch(batch_size, size, shuffle)
    refuse_second_rate(optimizer, rate)
    timed = not is_built(optimizer)  # One that is already built hides its rate.
    default = _DEFAULT_RATE if timed else 1.0
    rates = np.stack(
        np.broadcast_arrays(*checked_rates("gradient", default if rate is None else rate)), -1
    )
    eta = rates.max(-1)
    shape, starts = _checked_starts(students, np.insert(rates / eta[..., None], 0, eta, -1), seed)

    network = (students.units, students.inputs)
    layout = make_layout(network, math.prod(shape), batch, size, bool(shuffle))
    steps = count_steps(steps, epochs, t_end, layout.epoch, batch, eta if timed else None)
    stops = record_steps(steps, points, spacing)
    if optimizer is not None:
        # Imported here because optax is slow to load, and the default has no need of it.
        from jaxsing.dynamics.stochastic.optimizers import prepare

        optimizer = prepare(optimizer, eta, network, layout.lanes, layout.hardware.on_cpu)
    common = (source, None if teacher is None else host_rows(teacher), stops)
    task = Task(*jax.device_put(common, layout.hardware.device))
    step, (weights, loss, errors), diverged = train(layout, optimizer, task, starts, progress)
    return Training(
        step=step,
        t=np.broadcast_to(eta, shape)[..., None] * step if np.ptp(eta) else eta.flat[0] * step,
        loss=loss.reshape(*shape, -1),
        diverged_at=np.asarray(eta * diverged.reshape(shape)),
        rate=np.broadcast_to(rates, (*shape, 2)) if timed else None,
        seed=starts.seeds.reshape(shape),
        teacher=teacher,
        settings={
            "steps": steps,
            "data": size,
            "batch_size": batch,
            "shuffle": layout.shuffle,
            "noise": float(noise),
            "points": len(stops),
            "spacing": spacing,
        },
        _weights=weights.reshape(*shape, *weights.shape[1:]),
        _running_error=errors.reshape(*shape, -1) if size is None else None,
        _arrays=source if isinstance(source, Arrays) else None,
    )


def _checked_batch(batch_size: Any, size: int | None, shuffle: bool) -> int:
    whole_set = isinstance(batch_size, str)
    if whole_set and batch_size != "all":
        raise ValueError(f'batch_size must be a whole number or "all", got {batch_size!r:.80}')
    if size is None and (whole_set or shuffle):
        name = "shuffle" if shuffle else 'batch_size="all"'
        raise ValueError(f"{name} needs a fixed set; give data as a count or as (x, y)")
    batch = whole_number("batch_size", size if whole_set else batch_size)
    if size is not None and batch > size:
        raise ValueError(f"batch_size must be at most the {size:,} samples in data, got {batch:,}")
    return batch


def _checked_starts(students: MLP, rates: np.ndarray, seed: Any) -> tuple[tuple[int, ...], Starts]:
    """The shape of the runs, and a row for each."""
    if isinstance(seed, range):
        require_memory(f"{len(seed):,} seeds", 48 * len(seed))
    seeds = np.asarray(seed)
    weights = host_rows(students)
    check_range("students", weights, at_least=-1e50, at_most=1e50)
    shapes = {"students": students.batch_shape, "rate": rates.shape[:-1], "seed": seeds.shape}
    for name, shape in shapes.items():
        if 0 in shape:
            raise ValueError(f"{name} is empty: it has shape {shape}")
    if seeds.dtype.kind not in "iu" or seeds.min() < 0 or seeds.max() > 2**62:
        raise ValueError(f"seed must hold whole numbers from 0 to 2**62, got {seed!r:.80}")
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        raise ValueError(
            f"the shapes of students, rate and seed must broadcast, got {list(shapes.values())}; "
            "students[:, None] runs every start with every seed"
        ) from None
    count = math.prod(shape)
    require_memory(f"{count:,} runs", 8 * count * (math.prod(weights.shape[-2:]) + 3))
    parts = [
        (weights, weights.shape[-2:]),
        (rates, (3,)),
        (seeds.astype(np.int64), ()),
    ]
    return shape, Starts(*(np.broadcast_to(a, shape + row).reshape(-1, *row) for a, row in parts))

"""Online learning without samples: its course, and the largest rate at which it converges."""

from typing import Any

import numpy as np

from jaxsing.dynamics.arguments import checked_rates
from jaxsing.dynamics.overlaps.equations import Strengths, loss, slopes_in_q, velocity
from jaxsing.dynamics.overlaps.integrate import integrate
from jaxsing.dynamics.overlaps.parameters import OrderParameters, order_parameters
from jaxsing.dynamics.overlaps.result import OnlineRun
from jaxsing.dynamics.overlaps.state import Vector, Widths, pack, places, unpack
from jaxsing.dynamics.stochastic.schedule import count_steps, record_steps
from jaxsing.landscape.arguments import check_network
from jaxsing.landscape.hardware import find_hardware, host
from jaxsing.network.checks import is_traced, require_x64, scalar, whole_number
from jaxsing.network.memory import require_memory
from jaxsing.network.mlp import MLP

_LONG = 4  # A unit is long if its Q is this many times any Q or T of the start.
_POWER = 1 / 3  # Of t. With fixed output weights, a diverging Q ends up growing like t^(2/3).


def saad_solla(
    start: MLP | OrderParameters,
    teacher: MLP | None = None,
    *,
    rate: Any,
    steps: int | None = None,
    t_end: Any = None,
    noise: Any = 0.0,
    points: int = 200,
    spacing: str = "log",
    tol: Any = 1e-9,
    max_steps: int = 20_000,
) -> OnlineRun:
    """The course that `sgd` takes on fresh samples, one at a time, when the inputs are many.

        dRᵢₘ/dt = −tₘ·∂L/∂Jᵢ        dwᵢ/dt = −∂L/∂wᵢ
        dQᵢⱼ/dt = −Jⱼ·∂L/∂Jᵢ − Jᵢ·∂L/∂Jⱼ + η n wᵢ wⱼ ⟨(f − y)² φ′(Jᵢ·x) φ′(Jⱼ·x)⟩

    These are the equations of Saad and Solla, "On-line learning in soft committee machines".
    The arguments mean what they do in `sgd`, and give the same times.

    Args:
        start: A student, or order parameters, which include the teacher's.
        teacher: The network that a student learns.
        rate: η, which is the papers' η divided by the number of inputs. A tuple is
            `(inner, outer)`, so `(η, 0)` gives a soft committee machine.
        steps: The number of samples. Give this or `t_end`.
        t_end: The time to reach, where t = η · steps.
        noise: The standard deviation of the noise on the teacher's labels.
        points: How many records to make, at most one for each sample.
        spacing: Whether they are even on a `"log"` or a `"linear"` time axis.
        tol: The error allowed in each step of the integration, relative and absolute.
        max_steps: An integration that needs more has failed.

    >>> import jaxsing as js
    >>> start = js.OrderParameters(Q=[[0.2, 0], [0, 0.3]], R=[[0, 0], [0, 0]], inputs=1000)
    >>> js.saad_solla(start, rate=(1e-7, 0), t_end=1e4)
    OnlineRun(loss 0.01161 at t = 10000, keeps the symmetry of its start)
    """
    if is_traced((start, teacher, rate, steps, t_end, noise, tol)):
        raise TypeError("saad_solla cannot run under jit, vmap or grad")
    order = _checked_start(start, teacher)
    widths, vector = pack(order)
    rates = checked_rates("gradient", rate)
    if rates[0].ndim or rates[1].ndim:
        raise ValueError("rate must be a number or a tuple (inner, outer)")
    inner, outer = map(float, rates)
    eta, noise = max(inner, outer), float(scalar("noise", noise, at_least=0, at_most=1e6))
    tol = float(scalar("tol", tol, at_least=1e-13, at_most=1e-3))
    max_steps = whole_number("max_steps", max_steps)
    if (steps is None) == (t_end is None):
        raise ValueError("give exactly one of steps and t_end")
    steps = count_steps(steps, None, t_end, 0, 1, np.asarray(eta))
    step = np.unique(record_steps(steps, points, spacing))
    require_memory(f"{len(step):,} records", 8 * 4 * len(step) * len(vector))

    t = eta * step
    strengths = Strengths(inner / eta, outer / eta, inner / eta * inner * order.inputs, noise**2)
    with _on_host():
        path = integrate(widths, vector, strengths, t, tol, max_steps)
        losses = np.array([float(loss(widths, vector)) for vector in path.vectors])
        diverging = _is_diverging(widths, vector, path.vectors[-1], strengths, t[-1])
    return OnlineRun(
        step=step,
        t=t,
        loss=losses,
        order=unpack(path.vectors, order),
        symmetric=path.symmetric,
        diverging=diverging,
        diverged_at=path.diverged_at,
        failure=path.failure,
        settings={"rate": (inner, outer), "steps": steps, "noise": noise, "tol": tol},
    )


def largest_rate(teacher: MLP | OrderParameters) -> float:
    """The inner rate of `sgd` above which a student next to the teacher moves away from it.

    It comes from the equations of `saad_solla`, linearised at a student that equals the teacher,
    and is the same for a fixed and a trained output layer. The papers' η is n times as large.

    Args:
        teacher: A network, or order parameters, of which `T`, `v` and `inputs` count.

    >>> import numpy as np, jaxsing as js
    >>> print(f"{js.largest_rate(js.MLP(np.eye(2, 1000), [1, 1])):.4e}")
    2.3068e-03
    """
    require_x64()
    if not isinstance(teacher, OrderParameters):
        check_network("teacher", teacher, single=True)
        teacher = order_parameters(teacher, teacher)
    T, v = teacher.T, teacher.v
    widths, vector = pack(OrderParameters(T, T, T, v, v, inputs=teacher.inputs))
    with _on_host():
        drift, diffusion = map(np.asarray, slopes_in_q(widths, vector))
    # Only Q − R − Rᵀ + T, the overlaps of the departures Jᵢ − tᵢ, feeds the diffusion. Its
    # equations are closed, and the rest is gradient descent, which is stable.
    k, overlaps = widths.student, places(widths)[0]
    i, j = np.triu_indices(k)
    drift = drift[overlaps[i, j]] - drift[overlaps[i, k + j]] - drift[overlaps[j, k + i]]
    # Least squares, because a teacher with equal or idle units has neutral directions.
    gain = np.linalg.lstsq(-drift, diffusion, rcond=1e-12)[0]
    largest = float(np.linalg.eigvals(gain).real.max())
    return 1 / (largest * teacher.inputs) if largest > 0 else np.inf


def _checked_start(start: Any, teacher: MLP | None) -> OrderParameters:
    if isinstance(start, OrderParameters):
        if teacher is not None:
            raise ValueError("order parameters include their teacher, so leave teacher out")
        return start
    if not isinstance(start, MLP):
        raise TypeError(f"start must be an MLP or OrderParameters, got {type(start).__name__}")
    if teacher is None:
        raise ValueError("a start that is a network needs a teacher")
    return order_parameters(start, teacher)


def _is_diverging(
    widths: Widths, start: Vector, end: Vector, strengths: Strengths, t: float
) -> bool:
    """Whether a long unit is growing as a power of t, against the pull of the gradient."""
    overlaps = places(widths)[0]
    own = overlaps.diagonal()[: widths.student]
    whole, drift = (
        np.asarray(velocity(widths, end, np.array(terms)))[own]
        for terms in (strengths, strengths._replace(diffusion=0.0))
    )
    long = end[own] > _LONG * max(start[overlaps].max(), 1)
    return bool((long & (drift < 0) & (t * whole > _POWER * end[own])).any())


def _on_host() -> Any:
    """A GPU would only slow these many small calls."""
    return (host() or find_hardware()).context()

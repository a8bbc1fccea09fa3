"""The other solvers, on one core each. All get the closed-form field and a choice of batch sizes.

A peer's `prepare(workload, batch)` gives a function from starts `(count, p)` and a tolerance to
final weights `(count, p)`, with NaN for a run that did not finish.
"""

import functools
import importlib.util
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import scipy.integrate
from fields import make_system
from workloads import Workload

Solve = Callable[[np.ndarray, float], np.ndarray]

ON_CPU = jax.default_backend() == "cpu"
MAX_STEPS = 50_000


class Peer(NamedTuple):
    """A solver, the package that it needs, and the batch sizes to try, the likeliest first."""

    prepare: Callable[[Workload, int], Solve]
    package: str
    batches: tuple[int, ...]
    stiff: bool  # The others would need tens of millions of steps to reach t = 1e8.
    loosest_tol: float = 5e-5  # Where the search for its tolerance begins.
    any_rule: bool = True  # Or activation. heyoka has no linear solve, and cannot call JAX.


def _in_batches(solve_batch: Solve, batch: int) -> Solve:
    def solve(starts: np.ndarray, tol: float) -> np.ndarray:
        padded = np.resize(starts, (math.ceil(len(starts) / batch), batch, starts.shape[1]))
        return np.concatenate([solve_batch(part, tol) for part in padded])[: len(starts)]

    return solve


def _vmapped(solve_one: Callable[[Any, Any], Any], batch: int) -> Solve:
    options = {"xla_cpu_prefer_vector_width": 512} if ON_CPU else {}
    return _in_batches(jax.jit(jax.vmap(solve_one, (0, None)), compiler_options=options), batch)


def _diffrax(solver: diffrax.AbstractSolver, workload: Workload, batch: int) -> Solve:
    system = make_system(workload.rule, workload.teacher, jnp)

    def solve_one(start: Any, tol: Any) -> Any:
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(lambda t, y, _: system.field(y)),
            solver,
            0.0,
            workload.t_end,
            0.1,
            system.state(start),
            stepsize_controller=diffrax.PIDController(rtol=tol, atol=tol),
            adjoint=diffrax.ForwardMode(),
            max_steps=MAX_STEPS,
            throw=False,
        )
        arrived = solution.result == diffrax.RESULTS.successful
        return jnp.where(arrived, system.weights(solution.ys[0]), jnp.nan)

    return _vmapped(solve_one, batch)


def _tinydiffeq(workload: Workload, batch: int) -> Solve:
    import tinydiffeq

    system = make_system(workload.rule, workload.teacher, jnp)

    def solve_one(start: Any, tol: Any) -> Any:
        solution = tinydiffeq.solve_ode(
            system.field,
            tinydiffeq.Rodas5P(),
            0.0,
            float(workload.t_end),
            system.state(start),
            dt_0=0.1,
            controller=tinydiffeq.IController(rtol=tol, atol=tol),
            max_steps=MAX_STEPS,
            adaptive_loop="forward",
        )
        return jnp.where(solution.ok, system.weights(solution.xs), jnp.nan)

    return _vmapped(solve_one, batch)


def _heyoka(workload: Workload, batch: int) -> Solve:
    import heyoka

    k, n = workload.starts.inner.shape[-2:]
    variables = np.array(heyoka.make_vars(*(f"y{i}" for i in range(k * (n + 1))))).reshape(k, -1)
    units = [*variables[:, :n], *np.asarray(workload.teacher.inner).tolist()]
    signed = [*variables[:, n], *(-np.asarray(workload.teacher.outer)).tolist()]

    def dot(a: Any, b: Any) -> Any:
        return heyoka.sum([heyoka.expression(x * y) for x, y in zip(a, b, strict=True)])

    shrink = [(1.0 + dot(unit, unit)) ** -0.5 for unit in units]
    slopes = []
    for i in range(k):
        # Each pair is written one way round, so that heyoka computes it once.
        pairs = [sorted((i, j)) for j in range(len(units))]
        sines = [dot(units[a], units[b]) * (shrink[a] * shrink[b]) for a, b in pairs]
        weights = [c * (1.0 - sine**2) ** -0.5 for c, sine in zip(signed, sines, strict=True)]
        scaled = [weight * r for weight, r in zip(weights, shrink, strict=True)]
        lean, factor = dot(weights, sines) * shrink[i], -2 / math.pi * signed[i] * shrink[i]
        slopes += [
            factor * (dot(scaled, [unit[a] for unit in units]) - lean * units[i][a])
            for a in range(n)
        ]
        slopes.append(-2 / math.pi * dot(signed, [heyoka.asin(sine) for sine in sines]))
    system = list(zip(variables.ravel(), slopes, strict=True))

    @functools.cache
    def build(tol: float) -> Any:
        state = np.zeros((len(system), batch))
        options = {"tol": tol, "compact_mode": k > 4, "fast_math": True, "force_avx512": True}
        return heyoka.taylor_adaptive_batch(system, state, **options)

    def solve_batch(starts: np.ndarray, tol: float) -> np.ndarray:
        integrator = build(tol)
        integrator.set_time(0.0)
        integrator.state[:] = starts.T
        integrator.propagate_until(float(workload.t_end))
        return integrator.state.T.copy()

    return _in_batches(solve_batch, batch)


def _lsoda(workload: Workload, batch: int) -> Solve:
    system = make_system(workload.rule, workload.teacher, np)

    def solve_batch(starts: np.ndarray, tol: float) -> np.ndarray:
        # odeint is the same LSODA as solve_ivp's, without a Python call for each step.
        path, report = scipy.integrate.odeint(
            lambda y, t: system.field(y),
            system.state(starts[0]),
            [0.0, workload.t_end],
            rtol=tol,
            atol=tol,
            mxstep=MAX_STEPS,
            full_output=True,
        )
        return np.where(
            report["tcur"][-1] >= workload.t_end, system.weights(path[-1])[None], np.nan
        )

    return _in_batches(solve_batch, batch)


def installed_peers() -> dict[str, Peer]:
    """Every peer that can be imported."""
    batches = (16, 1, 64) if ON_CPU else (65_536,)  # A GPU takes all starts at once.
    tsit5, kvaerno5 = (
        functools.partial(_diffrax, s) for s in (diffrax.Tsit5(), diffrax.Kvaerno5())
    )
    peers = {
        "heyoka": Peer(
            _heyoka, "heyoka", (8, 4, 16), stiff=False, loosest_tol=5e-3, any_rule=False
        ),
        "tinydiffeq Rodas5P": Peer(_tinydiffeq, "tinydiffeq", batches, stiff=True),
        "diffrax Tsit5": Peer(tsit5, "diffrax", batches, stiff=False),
        "diffrax Kvaerno5": Peer(kvaerno5, "diffrax", batches, stiff=True),
        "SciPy LSODA": Peer(_lsoda, "scipy", (1,), stiff=True, loosest_tol=1e-5),
    }
    return {name: peer for name, peer in peers.items() if importlib.util.find_spec(peer.package)}

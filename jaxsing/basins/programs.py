"""The four compiled programs of a sweep."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsing.basins import engine
from jaxsing.basins.plan import Plan
from jaxsing.basins.queues import OnDevice, OnHost
from jaxsing.dynamics.hitting import Bracket, hitting_time
from jaxsing.dynamics.problem import Lesson, Problem, State, begin, judge
from jaxsing.dynamics.rules import Rule
from jaxsing.landscape.lanes import stored
from jaxsing.singular.diagnosis import Diagnosis, identify

# The first thread that needs a plan's programs compiles them, and the others wait.
_compiling: dict[Plan, threading.Lock] = {}
_tracing = threading.Lock()


class Program(NamedTuple):
    """Works on the first `count` starts of a full queue.

    It comes paired with a queue of lessons if each start has its own teacher, or else with `None`.
    """

    compiled: Callable[..., Any]
    capacity: int

    def __call__(self, shared: Any, lessons: Lesson | None, queue: Any, count: Any) -> Any:
        """Run. The result is a full queue, and stays on the device for the next program."""
        count = np.int64(count) if isinstance(count, int) else count
        return self.compiled(shared, (lessons, queue), count)


class Programs(NamedTuple):
    """Set starts up, sort their states, examine those at rest, and move them."""

    begin: Program
    judge: Program
    identify: Program
    advance: Program
    queues: OnHost


@functools.lru_cache(maxsize=256)
def compile_programs(plan: Plan, kind: type[Rule], solver: Any) -> Programs:
    """Compile whatever is missing, side by side. `solver` is a diffrax solver, or `None`."""
    with _compiling.setdefault(plan, threading.Lock()), ThreadPoolExecutor() as pool:
        advance = pool.submit(_compile, _advance_program, plan, kind, solver)
        identify = pool.submit(_compile, _identify_program, plan)
        begin, judge = (
            pool.submit(_compile, p, plan, kind) for p in (_begin_program, _judge_program)
        )
        queues = OnHost() if plan.hardware.on_cpu else OnDevice()
        return Programs(begin.result(), judge.result(), identify.result(), advance.result(), queues)


@functools.lru_cache(maxsize=1024)
def _compile(trace: Callable[..., tuple[Any, int]], plan: Plan, *settings: Any) -> Program:
    """All devices of a kind share one trace."""
    with plan.hardware.context():
        with _tracing:
            traced, capacity = trace(
                plan._replace(hardware=plan.hardware._replace(device=None)), *settings
            )
        options = plan.compiler_options(hot=trace is _advance_program)
        return Program(traced.lower().compile(options), capacity)


@functools.lru_cache(maxsize=64)
def _begin_program(plan: Plan, kind: type[Rule]) -> tuple[Any, int]:
    problem, state, _ = _examples(plan)
    start = (state.weights, state.rates, state.until)
    program = _by_block(
        plan, lambda problem, lesson, block: begin(kind, problem.under(lesson), *block)
    )
    return _trace(plan, plan.hardware.kernel(program), problem, start, plan.capacity)


@functools.lru_cache(maxsize=64)
def _judge_program(plan: Plan, kind: type[Rule]) -> tuple[Any, int]:
    def on_block(problem: Problem, lesson: Lesson | None, state: State) -> tuple:
        problem = problem.under(lesson)
        target = jnp.broadcast_to(problem.target_loss, state.t.shape)
        return judge(kind, problem, state), hitting_time(state.bracket, target), target

    problem, state, _ = _examples(plan)
    program = plan.hardware.kernel(_by_block(plan, on_block))
    return _trace(plan, program, problem, state, plan.capacity)


@functools.lru_cache(maxsize=64)
def _identify_program(plan: Plan) -> tuple[Any, int]:
    def on_block(
        problem: Problem, lesson: Lesson | None, block: tuple[State, Diagnosis]
    ) -> Diagnosis:
        state, verdict = block
        setting = state.setting(problem.under(lesson))
        return identify(setting, state.weights, verdict, plan.search)

    problem, *queue = _examples(plan)
    # Few runs are at rest, and the host pads their queue.
    capacity = max(plan.lanes, plan.capacity // 8) if plan.hardware.on_cpu else plan.capacity
    return _trace(plan, _by_block(plan, on_block), problem, tuple(queue), capacity)


@functools.lru_cache(maxsize=64)
def _advance_program(plan: Plan, kind: type[Rule], solver: Any) -> tuple[Any, int]:
    problem, state, _ = _examples(plan)
    shared = (problem, np.float64(0), np.bool_(False))
    if solver is None:
        advance: Callable = functools.partial(engine.advance, plan, kind)
        return _trace(plan, advance, shared, state, plan.capacity)
    advance = _by_block(plan, functools.partial(_under_vmap, kind, solver))
    return _trace(plan, advance, shared, state, plan.capacity)


def _under_vmap(
    kind: type[Rule],
    solver: Any,
    shared: tuple,
    lesson: Lesson | None,
    block: State,
) -> State:
    # Imported here because diffrax is slow to load, and the default sweep has no need of it.
    from jaxsing.dynamics.integrate import integrate

    problem, max_steps, _ = shared

    def advance(lesson: Lesson | None, state: State) -> State:
        return integrate(kind, problem.under(lesson), state, solver, max_steps)[0]

    return jax.vmap(advance, -1, -1)(lesson, block)


def _examples(plan: Plan) -> tuple[Problem, State, Diagnosis]:
    """The shapes of a problem, and of a state and a verdict in one lane."""

    def like(*shape: int, dtype: type = float) -> Any:
        return jax.ShapeDtypeStruct(shape, np.dtype(dtype))

    task, number, lane, code = (
        plan.outline.example(plan.inputs),
        like(),
        like(1),
        like(1, dtype=int),
    )
    teacher = like(*task.teacher_form.shape(plan.teacher_units, plan.inputs))
    weights, bracket = (
        like(*task.form.shape(plan.units, plan.inputs), 1),
        Bracket(like(3, 1), like(3, 1)),
    )
    inner = plan.inputs + task.form.inner_bias
    return (
        Problem(teacher, like(inner, inner), number, number, number, task),
        State(weights, weights, like(2, 1), lane, lane, lane, lane, lane, bracket),
        Diagnosis(code, code, like(1, dtype=bool), lane, like(plan.units, inner + 1, 1), lane),
    )


def _trace(
    plan: Plan, function: Callable, shared: Any, lane: Any, capacity: int
) -> tuple[Any, int]:
    problem: Any = _examples(plan)[0]
    in_lane = (x.update(shape=(*x.shape, 1)) for x in (problem.teacher, problem.outside))
    lane = (Lesson(*in_lane) if plan.many_teachers else None, lane)
    queue = jax.tree.map(lambda x: x.update(shape=(*x.shape[:-1], capacity)), lane)
    return jax.jit(function).trace(shared, queue, np.int64(0)), capacity


def _by_block(plan: Plan, function: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """Apply `function` to one block of lanes after another."""

    def program(shared: Any, queue: Any, count: Array) -> Any:
        @jax.jit  # So that it is traced once, and not again for its shapes.
        def on_block(first: Array) -> Any:
            def cut(leaf: Array) -> Array:
                return jax.lax.dynamic_slice_in_dim(leaf, first, plan.lanes, -1)

            return stored(function(shared, *stored(jax.tree.map(cut, queue))))

        def fill(index: Array, results: Any) -> Any:
            def paste(whole: Array, part: Array) -> Array:
                return jax.lax.dynamic_update_slice_in_dim(whole, part, index * plan.lanes, -1)

            return jax.tree.map(paste, results, on_block(index * plan.lanes))

        length = jax.tree.leaves(queue)[0].shape[-1]
        empty = jax.tree.map(
            lambda part: jnp.zeros((*part.shape[:-1], length), part.dtype),
            jax.eval_shape(on_block, count),
        )
        return jax.lax.fori_loop(0, (count + plan.lanes - 1) // plan.lanes, fill, empty)

    return program

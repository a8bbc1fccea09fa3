import functools
import pickle
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from reference import network, rows, scipy_flow, stack

import jaxsing as js
from jaxsing.dynamics.stochastic import batches, blocks
from jaxsing.landscape import hardware
from jaxsing.network import pace
from jaxsing.network.compiling import quick_options

START = js.guo.table_1_start()
SET = {"data": 30, "batch_size": 4, "noise": 0.1}  # The last batch of a pass has two samples.


def plain_loop(start, optimizer, batches):
    """The weights before and after each step, and each batch's error, from autodiff and optax."""
    optimizer = optax.with_extra_args_support(optimizer)

    @functools.partial(jax.jit, compiler_options=quick_options(jax.devices()[0]))
    def step(weights, state, x, y):
        def error(weights):
            return jnp.mean((js.MLP(**weights)(x) - y) ** 2) / 2

        value, grad = jax.value_and_grad(error)(weights)
        updates, state = optimizer.update(
            grad, state, weights, value=value, grad=grad, value_fn=error
        )
        return optax.apply_updates(weights, updates), state, value

    weights = {"inner": start.inner, "outer": start.outer}
    state, path, errors = optimizer.init(weights), [rows(start)], []
    for x, y in batches:
        weights, state, value = step(weights, state, x, y)
        path.append(rows(js.MLP(**weights)))
        errors.append(float(value))
    return np.array(path), np.array(errors)


def passes(x, y, batch, epochs=1):
    return [(x[i : i + batch], y[i : i + batch]) for i in range(0, len(y), batch)] * epochs


def assert_close(found, expected, atol=1e-13):
    np.testing.assert_allclose(found, expected, rtol=0, atol=atol, equal_nan=False)


def clipped(rate):
    return optax.chain(optax.clip_by_global_norm(0.02), optax.sgd(rate))


def test_online_learning_on_fresh_samples_is_eq_9(teacher):
    run = js.sgd(START, teacher, steps=1000, rate=0.1, noise=0.1, seed=3)
    batches = passes(*js.samples(teacher, 1000, noise=0.1, seed=3), 1)
    path, errors = plain_loop(START, optax.sgd(0.1), batches)
    assert_close(rows(run.students), path[run.step])
    assert_close(run.loss, js.loss(run.students, teacher))
    assert_close(run.t, 0.1 * run.step)
    means = [part.mean() for part in np.split(errors, run.step[1:-1])]
    assert_close(run.training_error, [errors[0], *means])


@pytest.mark.parametrize(
    ("units", "inputs", "size", "batch", "on_cpu"),
    [
        (2, 2, 30, 4, True),
        (10, 1, 700, 300, True),  # Samples in lanes, in two tiles with padding.
        (3, 50, 6, 2, True),  # One run at a time.
        (2, 2, 30, 4, False),  # The layout for a GPU.
    ],
)
def test_batches_of_a_fixed_set_are_eq_12(monkeypatch, units, inputs, size, batch, on_cpu):
    monkeypatch.setattr(hardware, "_is_cpu", lambda device: on_cpu)
    monkeypatch.setattr(batches, "_WORTH_A_GPU", 0)
    start, teacher = (js.random_starts(1, k, inputs, seed=k, scale=0.4)[0] for k in (units, 2))
    runs = js.sgd(start, teacher, data=size, batch_size=batch, epochs=2, noise=0.1, seed=[4, 9, 2])
    x, y = js.samples(teacher, size, noise=0.1, seed=9)
    path, _ = plain_loop(start, optax.sgd(0.05), passes(x, y, batch, 2))
    assert_close(rows(runs.students)[1], path)
    assert_close(runs.training_error[1], np.mean((np.asarray(network(path)(x)) - y) ** 2, 1) / 2)


@pytest.mark.parametrize(
    "optimizer",
    [
        optax.sgd,
        lambda rate: optax.sgd(rate, momentum=0.9),
        optax.adam,
        clipped,
        lambda rate: optax.apply_if_finite(optax.noisy_sgd(rate, key=0), 3),  # No single kernel.
    ],
    ids=["sgd", "momentum", "adam", "clipped", "noisy"],
)
def test_each_run_equals_a_plain_optax_loop(teacher, optimizer):
    starts = stack(network(3 * rows(START)), START)
    runs = js.sgd(starts, teacher, epochs=3, rate=[0.3, 0.02], optimizer=optimizer, seed=7, **SET)
    batches = passes(*js.samples(teacher, 30, noise=0.1, seed=7), 4, 3)
    assert_close(rows(runs.students)[1], plain_loop(START, optimizer(0.02), batches)[0])
    assert_close(runs.t, np.outer([0.3, 0.02], range(25)))


def test_a_line_search_sees_the_error_of_its_own_run(teacher):
    search = optax.chain(optax.sgd(30.0), optax.scale_by_backtracking_linesearch(20))
    runs = js.sgd(START, teacher, steps=5, optimizer=search, seed=[1, 2], **SET)
    batches = passes(*js.samples(teacher, 20, noise=0.1, seed=2), 4)
    assert_close(rows(runs.students)[1], plain_loop(START, search, batches)[0], 1e-11)
    assert (runs.t.tolist(), runs.rate) == ([0, 1, 2, 3, 4, 5], None)


def test_an_optimiser_may_look_at_its_rate(teacher):
    def optimizer(rate):
        return optax.sgd(optax.warmup_cosine_decay_schedule(0, rate, 2, 9))

    batches = passes(*js.samples(teacher, 28, noise=0.1), 4)
    run = js.sgd(START, teacher, steps=7, rate=0.2, optimizer=optimizer, **SET)
    assert_close(rows(run.students), plain_loop(START, optimizer(0.2), batches)[0])
    with pytest.raises(ValueError, match="all runs must have one rate"):
        js.sgd(START, teacher, steps=7, rate=[0.1, 0.2], optimizer=optimizer, **SET)


def test_an_optimiser_is_never_mistaken_for_an_earlier_one(teacher):
    def change(optimizer, **options):
        final = js.sgd(START, teacher, steps=1, optimizer=optimizer, **SET, **options).final
        return rows(final) - rows(START)

    def scaled(rate):
        return optax.sgd(factor * rate)

    factor = 2.0
    assert_close(change(scaled), 2 * change(None))
    factor = 3.0
    assert_close(change(scaled), 3 * change(None))
    # This equals what the first one was, and must be traced again for the new shape.
    assert_close(change(lambda rate: optax.sgd(2.0 * rate), points=2), 2 * change(None))


@pytest.mark.parametrize("optimizer", [None, clipped])
def test_a_frozen_layer_takes_no_part(teacher, optimizer):
    run = js.sgd(START, teacher, steps=7, rate=(0.3, 0), optimizer=optimizer, **SET)
    labels = {"inner": "learn", "outer": "freeze"}
    parts = {"learn": (optimizer or optax.sgd)(0.3), "freeze": optax.set_to_zero()}
    batches = passes(*js.samples(teacher, 28, noise=0.1), 4)
    assert_close(rows(run.students), plain_loop(START, optax.partition(parts, labels), batches)[0])


def test_shuffled_passes_over_users_arrays_meet_each_sample_once():
    # A step on the sample x = eᵢ moves only the i-th inner weight, which shows the order.
    x, y, start = np.eye(7), np.arange(1.0, 8.0), js.MLP(np.full((1, 7), 0.1), [1.0])
    runs = js.sgd(start, data=(x, y), epochs=2, shuffle=True, seed=[0, 1])
    orders = np.abs(np.diff(runs.students.inner[:, :, 0], axis=1)).argmax(-1)
    assert (np.sort(orders.reshape(4, 7)) == np.arange(7)).all()
    assert len(np.unique(orders.reshape(4, 7), axis=0)) == 4
    path, _ = plain_loop(start, optax.sgd(0.05), passes(x[orders[1]], y[orders[1]], 1))
    assert_close(rows(runs.students)[1], path)
    assert_close(runs.training_error[1, -1], np.mean((np.asarray(runs.final[1](x)) - y) ** 2) / 2)
    assert np.isnan(runs.loss).all()
    assert not runs.diverged.any()


def test_the_mean_of_many_runs_approaches_the_flow_as_the_rate_shrinks(teacher):
    expected = scipy_flow(START, teacher, [4.0])[0]
    gaps = []
    for rate in (0.4, 0.1, 0.025):
        runs = js.sgd(START, teacher, t_end=4.0, rate=rate, noise=0.1, seed=range(8000))
        assert runs.t[-1] == pytest.approx(4.0)
        gaps.append(np.linalg.norm(rows(runs.final).mean(0) - expected))
    # The bias is of first order in η.
    assert np.divide(gaps[:-1], gaps[1:]) == pytest.approx([4, 4], rel=0.3)


@pytest.mark.parametrize("options", [{"noise": 0.1}, SET, {**SET, "optimizer": clipped}])
def test_other_runs_and_the_length_of_stretches_change_no_bit(monkeypatch, teacher, options):
    starts = js.random_starts(70, 2, 2)
    runs = js.sgd(starts, teacher, steps=500, seed=range(70), **options)
    monkeypatch.setattr(blocks, "_FIRST_STRETCH", 1)
    monkeypatch.setattr(pace, "_STRETCH_SECONDS", 0)
    alone = js.sgd(starts[45], teacher, steps=500, seed=45, **options)
    np.testing.assert_array_equal(rows(alone.students), rows(runs[45].students))
    np.testing.assert_array_equal(alone.loss, runs[45].loss)
    np.testing.assert_array_equal(alone.training_error, runs[45].training_error)


def test_a_run_that_diverges_says_when_and_spoils_no_other(teacher):
    runs = js.sgd(START, teacher, steps=150, rate=[0.05, 5.0])
    path, _ = plain_loop(START, optax.sgd(5.0), passes(*js.samples(teacher, 80), 1))
    step = np.argmax(np.linalg.norm(path[:, :, -1], axis=1) >= 1e6 * (1 + 0.8 + 1.08))
    assert runs.diverged.tolist() == [False, True]
    assert runs.diverged_at.tolist() == [np.inf, 5.0 * step]
    for record in (runs.loss, runs.training_error, runs.students.inner[..., 0, 0]):
        np.testing.assert_array_equal(np.isnan(record[1]), runs.step >= step)
    np.testing.assert_array_equal(runs.loss[0], js.sgd(START, teacher, steps=150).loss)
    assert f"1 diverged, the first at t = {5 * step}" in repr(runs)
    # It also ends at once.
    assert js.sgd(START, teacher, steps=10**12, rate=5.0).diverged_at == 5.0 * step


def test_inner_weights_can_diverge_alone(teacher):
    growth = optax.add_decayed_weights(1e30, mask={"inner": True, "outer": False})
    assert js.sgd(START, teacher, steps=6, optimizer=growth, **SET).diverged_at == 4


def test_the_papers_batch_experiment(teacher):
    starts = stack(START, js.guo.table_2_start())[:, None]
    runs = js.sgd(
        starts, teacher, data=200, batch_size="all", steps=8000, rate=1, noise=0.05, seed=range(100)
    )
    h = (runs.final.inner.sum(-2) ** 2).sum(-1) / 2
    assert [(h[0] < 0.01).mean(), (h[1] > 0.2).mean()] == pytest.approx([0.48, 0.78], abs=0.1)


def test_new_values_compile_nothing(teacher):
    def learn(teacher, runs, **values):
        starts = js.random_starts(runs, 2, 2)
        js.sgd(starts, teacher, **values)
        return js.sgd(
            starts, teacher, optimizer=lambda r: clipped(r), **SET | values
        ).training_error

    def listen(event, *_, **__):
        events.append(event)

    events = []
    learn(teacher, 1, steps=3)
    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        learn(js.guo.table_2_start(), 40, steps=5000, rate=0.01, noise=1, seed=range(40))
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert events  # The optimiser is traced again.
    assert not [event for event in events if "backend_compile" in event]


def test_progress_counts_steps_and_can_stop_an_endless_call_in_flat_memory(teacher):
    counts = []
    js.sgd(START, teacher, steps=9000, seed=range(35), progress=counts.append)
    assert (len(counts) > 2, sum(counts)) == (True, 35 * 9000)

    def interrupt(count):
        raise KeyboardInterrupt

    tracemalloc.start()
    with pytest.raises(KeyboardInterrupt):
        js.sgd(START, teacher, steps=10**14, progress=interrupt)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1e6


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"steps": 0}, [0]),
        ({"steps": 3}, [0, 1, 2, 3]),
        ({"t_end": 0.3, "rate": 0.1}, [0, 1, 2, 3]),
        ({"t_end": 0.25, "rate": 0.1}, [0, 1, 2, 3]),
        ({"steps": 1990, "spacing": "linear"}, range(0, 1991, 10)),
    ],
)
def test_the_recorded_steps(teacher, options, expected):
    run = js.sgd(START, teacher, **options)
    assert run.step.tolist() == list(expected)
    np.testing.assert_array_equal(rows(run.students)[0], rows(START))


def test_the_result_has_the_axes_of_the_runs_and_picks_from_them(teacher):
    starts = js.random_starts(2, 2, 2)[:, None]
    runs = pickle.loads(pickle.dumps(js.sgd(starts, teacher, steps=10**5, seed=[5, 6, 7])))
    assert (runs.shape, runs.t.shape, runs.students.batch_shape) == ((2, 3), (200,), (2, 3, 200))
    assert np.diff(np.log(runs.step[-50:])) == pytest.approx(np.log(1e5) / 198, rel=0.01)
    assert runs[..., 1].seed.tolist() == [6, 6]
    assert runs[runs.seed > 5].final.batch_shape == (4,)
    np.testing.assert_array_equal(runs[1, 2].loss, runs.loss[1, 2])
    assert repr(runs[1, 2]) == (
        f"Training(100,000 steps to t = 5000, final loss {runs.loss[1, 2, -1]:.3g})"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": None}, "exactly one of steps, epochs and t_end"),
        ({"steps": 2**60}, "too long"),
        ({"steps": None, "epochs": 2}, "epochs needs a fixed set"),
        ({"steps": None, "t_end": 1, "rate": [1, 2]}, "t_end needs one known rate"),
        ({"rate": -1}, "rate must be at least 0"),
        ({"rate": 0.1, "optimizer": optax.adam(0.1)}, "already built"),
        ({"optimizer": "adam"}, "optimizer must be an optax optimiser"),
        ({"batch_size": "all"}, "needs a fixed set"),
        ({"batch_size": "full"}, 'a whole number or "all"'),
        ({"batch_size": 5, "data": 4}, "at most the 4 samples"),
        ({"shuffle": True}, "shuffle needs a fixed set"),
        ({"data": np.ones((3, 2))}, "a count or a pair"),
        ({"data": (np.ones((3, 1)), np.ones(3))}, r"x must have shape \(samples, 2\)"),
        ({"data": (np.ones((3, 2)), np.ones((3, 1)))}, r"y must have shape \(3,\)"),
        ({"data": (np.ones((1, 2)), [np.nan])}, "y must be finite"),
        ({"data": (np.ones((1, 2)), [1]), "noise": 0.1}, "add it to your own y"),
        ({"teacher": None}, "needs a teacher"),
        ({"students": js.MLP([[np.inf, 0]], [1])}, "students must be finite"),
        ({"seed": 0.5}, "seed must hold whole numbers"),
        ({"seed": []}, "seed is empty"),
        ({"seed": [1, 2], "rate": [1, 2, 3]}, "must broadcast"),
        ({"seed": range(10**13)}, "GB of memory"),
        ({"spacing": "even"}, "spacing must be one of"),
    ],
)
def test_bad_input_is_refused_with_its_cause(teacher, options, message):
    with pytest.raises((ValueError, TypeError, MemoryError), match=message):
        js.sgd(**{"students": START, "teacher": teacher, "steps": 1} | options)

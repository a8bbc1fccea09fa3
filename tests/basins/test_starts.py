import pickle

import jax
import numpy as np
import pytest
import scipy.stats
import xarray as xr
from reference import rows

import jaxsing as js
from jaxsing.basins import starts as families
from jaxsing.basins.axes import batch_axes, locate

BASE = js.guo.table_1_start()


def test_grid_varies_the_named_weights_in_their_order():
    starts = js.grid(BASE, w2=[1, 2, 3], J2_1=[7, 8])
    assert js.flatten(starts[2, 0]).tolist() == [0.4, 0.1, -0.12, 7, 0.35, 3]
    axes = batch_axes(starts)
    assert [(axis.name, axis.values.tolist()) for axis in axes] == [
        ("w2", [1, 2, 3]),
        ("J2_1", [7, 8]),
    ]


def test_plane_passes_through_its_three_students(teacher):
    third = js.random_starts(1, 2, 2)[0]
    values = {"a": np.array([-1, 0, 1]), "b": np.array([0, 1])}
    starts = js.plane(BASE, teacher, third, **values)
    for index, student in [((1, 0), BASE), ((2, 0), teacher), ((1, 1), third)]:
        np.testing.assert_allclose(rows(starts[index]), rows(student), atol=1e-15)
    axes = batch_axes(starts, values)
    np.testing.assert_allclose(locate(starts, axes, teacher), [1, 0], atol=1e-12)
    assert locate(starts, axes, js.guo.table_2_start()) is None


@pytest.mark.parametrize(
    ("distribution", "law"),
    [("uniform", scipy.stats.uniform(-2, 4)), ("normal", scipy.stats.norm(0, 2))],
)
def test_random_starts_follow_their_law_and_their_seed(distribution, law):
    def draw(count, seed):
        return rows(js.random_starts(count, 3, 2, seed=seed, distribution=distribution, scale=2))

    assert scipy.stats.kstest(draw(2000, 1).ravel(), law.cdf).pvalue > 0.01
    np.testing.assert_array_equal(draw(5, 1), draw(2000, 1)[:5])
    assert (draw(5, 1) != draw(5, 2)).all()


@pytest.mark.parametrize("distribution", ["uniform", "normal"])
def test_any_random_start_is_that_of_one_unbroken_stream(distribution):
    generator, shape = np.random.default_rng(3), (70_000, 2, 3)
    stream = (
        generator.normal(size=shape)
        if distribution == "normal"
        else 2 * generator.random(shape) - 1
    )
    starts = js.random_starts(10**11, 2, 2, seed=3, distribution=distribution)
    for index in (69_999, [50_000, 5, 21_845, 5], slice(21_000, 66_000, 7), np.array([[1], [0]])):
        np.testing.assert_array_equal(rows(starts[index]), stream[index])
    with pytest.raises(MemoryError, match="100,000,000,000 starts would need"):
        js.flatten(starts)
    with pytest.raises(IndexError):
        starts[10**11]


FAMILIES = [
    lambda: js.grid(BASE, w2=[1, 2, 3], J2_1=[7, 8]),
    lambda: js.plane(BASE, js.guo.teacher(), js.guo.table_2_start(), [0, 1, 2], [3, 4]),
    lambda: js.random_starts(6, 2, 2),
]


@pytest.mark.parametrize("make", FAMILIES)
def test_starts_that_are_made_when_needed_act_as_any_other_batch(make, teacher, monkeypatch):
    plain = make()
    monkeypatch.setattr(families, "_MOST_MADE_AT_ONCE", 0)
    deferred = make()
    rate = np.array([1.0, 2.0]).reshape(2, *[1] * len(plain.batch_shape))
    swept = [js.to_xarray(js.sweep(s, teacher, 9, rate=rate)) for s in (deferred, plain)]
    xr.testing.assert_identical(*swept)
    for index in (-1, (slice(None), None), (..., [1, 0]), np.asarray(plain.outer[..., 1]) > 0):
        np.testing.assert_array_equal(rows(deferred[index]), rows(plain[index]))
    assert "whole" not in vars(deferred)
    assert isinstance(deferred, js.MLP)
    for use in (
        lambda starts: js.loss(starts, teacher),
        lambda starts: jax.vmap(js.flatten)(starts),
        lambda starts: starts([0.5, 1.0]),
        lambda starts: pickle.loads(pickle.dumps(starts)).inner,
    ):
        np.testing.assert_array_equal(use(deferred), use(plain))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: js.grid(BASE, w3=[1]), "no weight 'w3'"),
        (lambda: js.grid(BASE, w1=[]), "w1 must be a list"),
        (lambda: js.grid(BASE, w1=[np.nan]), "w1 must be finite"),
        (lambda: js.grid(BASE), "needs a weight"),
        (lambda: js.plane(BASE, BASE, js.MLP([[1, 2]], [1]), [0], [0]), "one shape"),
        (lambda: js.random_starts(0, 2, 2), "count must be at least 1"),
        (lambda: js.random_starts(1, 2, 2, distribution="cauchy"), "distribution must be"),
        (lambda: js.random_starts(10**13, 2, 2), "too many; the limit is"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        make()

import jax
import numpy as np
import pytest
import scipy.stats

import jaxsing as js
from jaxsing.dynamics.stochastic.chance import key_of, permuted


def test_keys_are_the_published_outputs_of_splitmix64():
    expected = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert jax.jit(key_of)(np.arange(3)).tolist() == expected


def test_samples_are_independent_normals_labelled_by_the_teacher(teacher):
    count, columns = 200_000, []
    for seed in (0, 1):
        x, y = js.samples(teacher, count, noise=0.05, seed=seed)
        columns += [*x.T, (y - np.asarray(teacher(x))) / 0.05]
    assert min(scipy.stats.kstest(column, "norm").pvalue for column in columns) > 1e-3
    assert np.abs(np.mean(np.power(columns, 4), axis=1) - 3).max() < 4 * np.sqrt(96 / count)
    # Squares show a dependence that leaves the plain correlation at zero.
    values = np.concatenate([columns, np.roll(columns, 1, axis=1)])
    correlation = np.corrcoef(np.concatenate([values, values**2])) - np.eye(24)
    assert np.abs(correlation).max() < 4.5 / np.sqrt(count)


def test_a_larger_set_begins_with_the_same_samples_and_noise_changes_only_labels(teacher):
    x, y = js.samples(teacher, 3000, seed=5)
    np.testing.assert_allclose(y, teacher(x), rtol=0, atol=1e-15)
    np.testing.assert_array_equal(js.samples(teacher, 10, noise=1, seed=5)[0], x[:10])


def orders(size, seeds, epoch=0):
    def order(seeds, epoch):
        return permuted(key_of(seeds)[None], epoch, np.arange(size)[:, None], size).T

    return np.asarray(jax.jit(order)(np.arange(seeds), epoch))


@pytest.mark.parametrize("size", [1, 2, 1009])
def test_an_order_holds_every_sample_once(size):
    assert (np.sort(orders(size, 8, epoch=3)) == np.arange(size)).all()


def test_every_pair_of_samples_is_as_likely_to_come_first():
    first, second = orders(11, 40_000)[:, :2].T
    counts = np.bincount(11 * first + second, minlength=121)[~np.eye(11, dtype=bool).ravel()]
    assert scipy.stats.chisquare(counts).pvalue > 1e-3

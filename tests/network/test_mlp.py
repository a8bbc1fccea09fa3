import math

import jax
import numpy as np
import pytest

import jaxsing as js


def test_output_is_the_sum_of_erf_units(teacher):
    x = np.random.default_rng(0).normal(size=(3, 5, 2))
    phi = np.vectorize(lambda a: math.erf(a / math.sqrt(2)))
    expected = 0.5 * phi(x @ [0.2, -0.5]) + 0.3 * phi(x @ [0.7, 0.4])
    np.testing.assert_allclose(teacher(x), expected, atol=1e-15)


def test_biases_and_several_outputs():
    net = js.MLP([[1, 2]], [[3, 4]], inner_bias=[0.5], outer_bias=[10, 20])
    hidden = math.erf((0.1 + 0.4 + 0.5) / math.sqrt(2))
    np.testing.assert_allclose(net([[0.1, 0.2]]), [[3 * hidden + 10, 4 * hidden + 20]])


def test_a_batch_evaluates_and_indexes_like_its_members(teacher):
    batch = js.grid(teacher, w1=[1, 2, 3], w2=[4, 5])
    assert batch[..., 0].batch_shape == (3,)
    assert batch[2, 1].outer.tolist() == [3, 5]
    np.testing.assert_allclose(batch(np.ones((7, 2)))[2, 1], batch[2, 1](np.ones((7, 2))))
    assert len(list(batch)) == 3
    with pytest.raises(IndexError):
        batch[3]


def test_picking_and_arranging_known_weights_compiles_nothing(caplog):
    batch = js.MLP(np.arange(70.0).reshape(7, 5, 2), np.ones((7, 5)), outer_bias=np.arange(7))
    with jax.log_compiles():
        vector = js.flatten(batch[[6, 2]][1])
        assert js.unflatten(vector, batch).inner.tolist() == batch.inner.tolist()[2]
    assert not caplog.records
    assert jax.jit(lambda batch: js.flatten(batch[2]))(batch).tolist() == vector.tolist()


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64])
def test_weights_are_promoted_and_copied(dtype):
    inner = np.ones((1, 2), dtype)
    net = js.MLP(inner, np.ones(1, dtype))
    inner[:] = 0
    assert net.inner.dtype == np.float64
    assert net.inner.tolist() == [[1, 1]]


def test_flatten_follows_the_paper(teacher):
    assert js.flatten(teacher).tolist() == [0.2, -0.5, 0.5, 0.7, 0.4, 0.3]
    assert js.weight_names(teacher) == ["J1_1", "J1_2", "w1", "J2_1", "J2_2", "w2"]


def test_unflatten_inverts_flatten_with_biases_and_a_batch():
    like = js.MLP([[1, 2], [6, 7]], [[4, 5], [9, 10]], inner_bias=[3, 8], outer_bias=[11, 12])
    assert js.flatten(like).tolist() == list(range(1, 13))
    vectors = np.arange(36.0).reshape(3, 12)
    np.testing.assert_array_equal(js.flatten(js.unflatten(vectors, like=like)), vectors)
    with pytest.raises(ValueError, match="vector must have shape"):
        js.unflatten(np.zeros(11), like=like)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"inner": [1, 2]}, "inner must have shape"),
        ({"inner": np.zeros((0, 2)), "outer": []}, "inner must have shape"),
        ({"inner": [[1, 2], [3]]}, "inner must be rectangular"),
        ({"inner": [["a", "b"]]}, "inner must hold real numbers"),
        ({"outer": [1j]}, "outer must hold real numbers"),
        ({"outer": [1, 2]}, "outer must have one weight for each unit"),
        ({"inner_bias": [1, 2]}, "inner_bias must have shape"),
        ({"activation": "swish"}, "activation must be one of"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        js.MLP(**{"inner": [[1, 2]], "outer": [1], **arguments})

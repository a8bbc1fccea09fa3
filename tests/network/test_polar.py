import numpy as np
import pytest

import jaxsing as js
from jaxsing.network.polar import Polar


def test_on_two_inputs_the_angle_is_the_usual_signed_one():
    polar = Polar(js.MLP([[0, -2], [-1, 1]], [0.5, 0.3]))
    expected = {"angle1": -90, "norm1": 2, "w1": 0.5, "angle2": 135, "norm2": 2**0.5, "w2": 0.3}
    assert polar.values == pytest.approx(expected)
    changed = polar.network({"angle1": 30, "w2": -1})
    np.testing.assert_allclose(changed.inner[0], [3**0.5, 1])
    assert changed.inner[1].tolist() == [-1, 1]
    assert changed.outer.tolist() == [0.5, -1]


def test_units_half_a_turn_apart_are_exactly_opposite(teacher):
    polar = Polar(teacher)
    for angle in range(181):
        values = {"angle1": angle, "angle2": angle - 180, "norm1": 0.7, "norm2": 0.7}
        first, second = np.asarray(polar.network(values).inner)
        assert (first == -second).all()


def test_on_more_inputs_each_unit_turns_in_its_plane_with_the_first_axis():
    polar = Polar(js.MLP([[0, 3, -4], [2, 0, 0], [0, 0, 0]], [1, 1, 1]))
    changed = polar.network({"angle1": 150, "angle2": 90, "norm3": 1})
    np.testing.assert_allclose(changed.inner, [[-2.5 * 3**0.5, 1.5, -2], [0, 2, 0], [1, 0, 0]])


def test_on_one_input_the_angle_is_the_sign():
    polar = Polar(js.MLP([[-2]], [1]))
    assert polar.values == {"angle1": 180, "norm1": 2, "w1": 1}
    assert polar.network({"angle1": 0}).inner.tolist() == [[2]]


def test_biases_and_outputs_keep_their_names():
    network = js.MLP([[1, 0]], [[2, 3]], inner_bias=[4], outer_bias=[5, 6], activation="tanh")
    polar = Polar(network)
    assert list(polar.values) == ["angle1", "norm1", "b1", "w1_1", "w1_2", "c_1", "c_2"]
    changed = polar.network({"b1": 7, "w1_2": 8, "c_1": 9})
    assert js.flatten(changed).tolist() == [1, 0, 7, 2, 8, 9, 6]
    assert changed.activation == "tanh"

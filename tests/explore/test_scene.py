import numpy as np
import pytest

import jaxsing as js
from jaxsing.explore.scene import Scene
from jaxsing.network.form import Form

START, TEACHER = js.guo.table_1_start(), js.guo.teacher()


def scene_of(teacher=TEACHER, student=START, plane=None, size=256, **options):
    return Scene.of(teacher, student, plane, size, options)


def test_the_default_is_the_readmes_map():
    scene = scene_of()
    assert scene.plane == {"w1": (-1.5, 1.5), "w2": (-1.5, 1.5)}
    assert scene.point == {"w1": -0.12, "w2": -1.08}
    assert scene.sizes == [32, 85, 256]


def test_biases_and_further_outputs_can_be_axes():
    teacher = js.MLP(np.eye(3), np.ones((3, 2)), activation="relu", outer_bias=[0, 1])
    scene = scene_of(teacher, teacher, plane=("c_2", "J3_1")).picked(5, 6)
    assert Form.of(scene.student) == Form.of(teacher)
    assert (scene.student.outer_bias[1], scene.student.inner[2, 0]) == (5, 6)


def test_under_bpwa_the_plane_is_of_inner_weights():
    assert list(scene_of(rule="bpwa").plane) == ["J1_1", "J1_2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"teacher": ([[1, 2]], [3])}, "teacher must be a jaxsing.MLP"),
        ({"teacher": js.MLP([[np.nan, 0]], [1])}, "teacher.inner must be finite"),
        ({"student": js.MLP([[np.inf, 0]], [1])}, "student must be finite"),
        ({"student": js.MLP([[1, 0, 0]], [1])}, "same number of inputs"),
        ({"student": js.random_starts(3, 2, 2)}, "student must be one network"),
        ({"plane": "w1"}, "two different weights"),
        ({"plane": ("w1", "w1")}, "two different weights"),
        ({"plane": ("w1", "w3")}, "cannot vary 'w3'"),
        ({"plane": ("w1", "J1_1"), "rule": "bpwa"}, "cannot vary 'w1'"),
        ({"plane": {"w1": (1, 1), "w2": (0, 1)}}, "range of w1 must be"),
        ({"plane": {"w1": (0, 1), "w2": [0, 1, 2]}}, "range of w2 must be"),
        ({"size": 1}, "size must be at least 2"),
        ({"tol": 5}, "tol must be at most"),
        ({"rule": "adam"}, "rule must be one of"),
        ({"store": "map.zarr"}, "no option 'store'"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        js.Explorer(**{"student": START, "teacher": TEACHER} | arguments)


def test_a_network_must_keep_its_kind():
    with pytest.raises(ValueError, match="teacher must keep its units"):
        scene_of().changed(teacher=js.MLP([[1, 0]], [1]))

import itertools

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb

import jaxsing as js
from jaxsing.plot import style

# On linear RGB, at severity 1. From Machado, Oliveira and Fernandes, *A physiologically-based model
# for simulation of color vision deficiency*.
VISIONS = {
    "normal": np.eye(3),
    "protanopia": [
        [0.152286, 1.052583, -0.204868],
        [0.114503, 0.786281, 0.099216],
        [-0.003882, -0.048116, 1.051998],
    ],
    "deuteranopia": [
        [0.367322, 0.860646, -0.227968],
        [0.280085, 0.672501, 0.047413],
        [-0.011820, 0.042940, 0.968881],
    ],
    "tritanopia": [
        [1.255528, -0.076749, -0.178779],
        [-0.078411, 0.930809, 0.147602],
        [0.004733, 0.691367, 0.303900],
    ],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
CLEAR = 10  # In CIELAB, where 2.3 is just noticeable.

TOGETHER = {
    "units": [js.plot.unit_colour(unit) for unit in range(1, 8)],
    "attractors": [*itertools.chain(*style.ATTRACTOR_COLOURS.values()), style.NEVER],
    "singularities": style.SINGULARITY_COLOURS.values(),
    "methods": [colour for name, colour in style.METHOD_COLOURS.items() if name != "backprop"],
    "laws": [*style.LAW_COLOURS.values(), style.METHOD_COLOURS["gradient"]],
    "data": style.DATA_COLOURS.values(),
    "checks": style.CHECK_COLOURS.values(),
}


def seen(colours, vision):
    """In CIELAB."""
    rgb = np.array([to_rgb(colour) for colour in colours])
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    xyz = (linear @ np.transpose(VISIONS[vision])).clip(0, 1) @ TO_XYZ.T / TO_XYZ.sum(1)
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * 841 / 108 + 4 / 29).T
    return np.c_[116 * y - 16, 500 * (x - y), 200 * (y - z)]


def least_distance(colours, vision):
    return min(np.linalg.norm(a - b) for a, b in itertools.combinations(seen(colours, vision), 2))


def test_the_measure_knows_red_and_what_a_deuteranope_takes_for_it():
    np.testing.assert_allclose(seen(["red"], "normal"), [[53.24, 80.09, 67.20]], atol=0.05)
    pair = ["#D62728", "#4C8A1E"]
    assert least_distance(pair, "deuteranopia") < CLEAR < least_distance(pair, "normal") / 5


@pytest.mark.parametrize("vision", VISIONS)
def test_colours_that_can_meet_in_a_plot_are_told_apart(vision):
    least = {name: least_distance(colours, vision) for name, colours in TOGETHER.items()}
    assert min(least.values()) > CLEAR, least
    assert (np.diff(seen(colormaps[style.RISING](np.linspace(0, 1, 16)), vision)[:, 0]) > 0).all()
    assert least_distance(colormaps[style.SIGNED](np.linspace(0, 1, 7)), vision) > CLEAR


def test_a_thing_keeps_its_colour_from_plot_to_plot(run, runs, online, small_map):
    def colour_of(ax, label):
        return next(to_hex(line.get_color()) for line in ax.lines if line.get_label() == label)

    second = js.plot.unit_colour(2).lower()
    assert colour_of(js.plot.weight_curves(run), "w2") == second
    assert colour_of(js.plot.order_curves(online), "$R_{2,1}$") == second

    channel = js.plot.OUTCOME_COLOURS[js.Outcome.CHANNEL].lower()
    assert colour_of(small_map.attractors.plot().axes[0], "channel") == channel
    assert colour_of(small_map.plot(along="w1").axes[0], "channel") == channel

    eliminated = js.plot.SINGULARITY_COLOURS[js.Singularity.ELIMINATION].lower()
    assert to_hex(js.plot.plateau_marks(js.plateaus(run)).patches[0].get_facecolor()) == eliminated
    assert colour_of(js.coordinates(run.final).plot().axes[0], "elimination") == eliminated

    ax = js.plot.loss_curve(run, js.plot.loss_curve(runs))
    methods = [js.plot.METHOD_COLOURS[name] for name in ("sgd", "gradient")]
    assert [line.get_color() for line in ax.lines] == methods

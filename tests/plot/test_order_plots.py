import numpy as np
import pytest
from matplotlib.colors import to_rgba

import jaxsing as js


def test_each_entry_has_a_line_and_the_median_of_the_runs_in_its_colour(online, runs, teacher):
    ax = js.plot.order_curves(online, runs=runs, quantity="R")
    line, dots = ax.lines[2], ax.collections[5]
    assert line.get_label() == "$R_{2,1}$"
    np.testing.assert_array_equal(line.get_xydata().T, [online.t[1:], online.order.R[1:, 1, 0]])
    median = np.median(js.order_parameters(runs.final, teacher).R[:, 1, 0])
    np.testing.assert_allclose(np.asarray(dots.get_offsets()[0]), [10, median])
    np.testing.assert_allclose(dots.get_facecolor()[0], to_rgba(line.get_color()))


def test_the_figure_shows_output_weights_only_if_they_are_trained(online, runs, teacher):
    assert [ax.get_ylabel() for ax in online.plot(runs).axes] == ["loss", "$Q$", "$R$", "$w$"]
    failed = js.saad_solla(js.guo.table_2_start(), teacher, rate=(1, 0), t_end=9, max_steps=1)
    figure = failed.plot()
    assert len(figure.axes) == 3
    assert "failed" in figure.get_suptitle()


def test_what_cannot_be_drawn_is_named(online, runs):
    with pytest.raises(ValueError, match="quantity must be one of"):
        js.plot.order_curves(online, quantity="T")
    with pytest.raises(TypeError, match="saad_solla or flow"):
        js.plot.order_curves(runs)
    with pytest.raises(TypeError, match="sgd as runs"):
        online.plot(online)

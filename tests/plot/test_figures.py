import numpy as np

import jaxsing as js


def test_the_map_has_the_right_colours_in_the_right_places(small_map, teacher):
    figure = small_map.plot(marks={"cost $1": js.guo.table_1_start(), "off the map": teacher})
    figure.canvas.draw()
    left, right = figure.axes[:2]
    assert (left.get_xlabel(), left.get_ylabel()) == ("w1", "w2")
    legend = figure.legends[0]
    labels = [text.get_text() for text in legend.get_texts()]
    colours = left.collections[0].get_array()
    for number in range(len(small_map.attractors)):
        assert labels[number].startswith(f"{number}: ")
        expected = legend.get_patches()[number].get_facecolor()[:3]
        assert (colours[number == small_map.attractor.T] == expected).all()
    np.testing.assert_array_equal(
        right.collections[0].get_array().mask, np.isinf(small_map.hitting_time).T
    )
    assert labels[-1] == r"cost \$1"
    np.testing.assert_allclose(left.lines[0].get_xydata(), [[-0.12, -1.08]])


def test_other_batches_get_bars_that_add_up(teacher):
    for options in [{"t_end": 1}, {"rate": (1, 0)}]:
        figure = js.sweep(js.random_starts(50, 2, 2), teacher, **options).plot()
        figure.canvas.draw()
        widths = [bar.get_width() for bar in figure.axes[0].patches]
        assert len(widths) <= 8
        np.testing.assert_allclose(sum(widths), 100)


def test_a_run_is_drawn_against_logarithmic_time(teacher):
    run = js.flow(js.guo.table_2_start(), teacher, 6000)
    figure = run.plot()
    figure.canvas.draw()
    loss, weights = figure.axes
    assert loss.get_xscale() == weights.get_xscale() == "log"
    np.testing.assert_array_equal(loss.lines[0].get_ydata(), run.loss[1:])
    assert [line.get_label() for line in weights.lines] == js.weight_names(teacher)

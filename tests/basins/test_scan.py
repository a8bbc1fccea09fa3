import numpy as np
import pandas as pd
import pytest

import jaxsing as js

ANGLES = [0.0, 1.0, 2.5, np.pi]


@pytest.fixture(scope="module")
def starts():
    return js.random_starts(24, 2, 2)


@pytest.fixture(scope="module")
def scanned(starts, teacher):
    return js.scan(starts, teacher, 1e6, angle=ANGLES)


def test_teachers_have_the_angle_and_norm_and_keep_the_rest():
    base = js.random_starts(1, 3, 4)[0]
    teachers = js.vary_teacher(base, angle=ANGLES, norm=[0.5, 2], pair=(3, 1))
    (second, other, first), old = (
        np.moveaxis(np.asarray(teachers.inner), 2, 0),
        np.asarray(base.inner),
    )
    np.testing.assert_allclose((first * second).sum(-1), np.outer(np.cos(ANGLES), [0.25, 4]))
    np.testing.assert_allclose(np.linalg.norm(second, axis=-1), [[0.5, 2]] * 4)
    np.testing.assert_allclose(first[:, 1], [2 * old[2] / np.linalg.norm(old[2])] * 4)
    assert np.linalg.matrix_rank([old[0], old[2], *second[:, 0]]) == 2
    assert (other == old[1]).all()
    assert (np.asarray(teachers.outer) == np.asarray(base.outer)).all()
    np.testing.assert_array_equal([second[0], second[-1]], [first[0], -first[-1]])


def test_a_teachers_own_angle_gives_it_back_and_parallel_units_can_be_parted(teacher):
    first, second = np.asarray(teacher.inner)
    angle = np.arccos(first @ second / np.linalg.norm(first) / np.linalg.norm(second))
    np.testing.assert_allclose(js.vary_teacher(teacher, angle=angle).inner, teacher.inner)
    parted = js.vary_teacher(js.MLP([[1, 0], [2, 0]], [1, 1]), angle=np.pi / 2)
    np.testing.assert_allclose(parted.inner, [[1, 0], [0, 2]], atol=1e-15)
    np.testing.assert_allclose(js.vary_teacher(js.MLP([[3, 4]], [1]), norm=10).inner, [[6, 8]])


def test_a_scan_is_a_sweep_for_each_teacher(scanned, starts, teacher):
    shares, limits = scanned.share_table(along="angle"), scanned.attractor_table("family")
    for angle in ANGLES:
        alone = js.sweep(starts, js.vary_teacher(teacher, angle=angle), 1e6)
        rows = shares[(shares["angle"] == angle) & (shares["count"] > 0)]
        assert rows.iloc[:, 1:].values.tolist() == alone.share_table().values.tolist()
        columns = ["share", "low", "loss", "eigenvalue_1"]
        expected = alone.attractor_table("family")[columns]
        np.testing.assert_allclose(limits[limits["angle"] == angle][columns], expected, atol=1e-7)


def test_two_quantities_at_once_and_a_rate_for_each_layer(teacher):
    starts = js.grid(js.guo.table_1_start(), w2=[-1.0, -0.9])
    seen = []
    basins = js.scan(starts, teacher, 50, norm=[1, 2, 3], rate=([1, 4], 0), progress=seen.append)
    assert [axis.name for axis in basins.axes] == ["norm", "rate_inner", "w2"]
    assert sum(seen) == 12
    alone = js.sweep(starts, js.vary_teacher(teacher, norm=3), 50, rate=(4, 0))
    np.testing.assert_allclose(basins.loss[2, 1], alone.loss, 1e-6)
    panel = basins.plot().axes[0]
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("norm", "rate_inner")
    first = next(iter(basins.counts()))
    expected = 100 * (basins.outcome == first).mean(-1).T
    np.testing.assert_allclose(panel.collections[0].get_array(), expected)
    with pytest.raises(ValueError, match="each teacher has its own attractors"):
        js.basin_entropy(basins, 2)


def test_a_scan_is_drawn_against_its_angle(scanned):
    figure = scanned.plot()
    figure.canvas.draw()
    shares, times = figure.axes
    for line, outcome in zip(shares.lines, scanned.counts(), strict=True):
        expected = [ANGLES, 100 * (scanned.outcome == outcome).mean(1)]
        np.testing.assert_allclose(line.get_data(), expected)
    medians = np.sort(scanned.hitting_time)[:, 11]
    np.testing.assert_array_equal(
        times.lines[0].get_ydata(), np.where(medians < np.inf, medians, np.nan)
    )


def test_a_stored_scan_gives_the_same_tables_and_picture(starts, teacher, tmp_path):
    path = tmp_path / "scan.zarr"
    basins = js.scan(starts, teacher, angle=[1, 2], rate=(1, [0, 1]), store=path)
    opened = js.open_basins(path)
    for table in [js.Basins.attractor_table, js.Basins.share_table, js.Basins.hitting_quantiles]:
        pd.testing.assert_frame_equal(table(opened), table(basins))
    first, second = (result.plot().axes[0] for result in (basins, opened))
    assert second.get_ylabel() == "rate_outer"
    np.testing.assert_array_equal(*(ax.collections[0].get_array() for ax in (first, second)))


def test_a_map_over_teachers_is_coloured_by_outcome(teacher):
    starts = js.grid(js.guo.table_1_start(), w2=np.linspace(-1, 1, 5))
    basins = js.scan(starts, teacher, angle=[1, 2, 3])
    figure = basins.plot()
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    expected = [f"{o.name.lower()} ({share:.1%})" for o, share in basins.shares().items()]
    assert labels[: len(expected)] == expected
    assert figure.axes[1].get_title().endswith("each teacher's target")
    assert basins.plot(along="w2").axes[0].get_xlabel() == "w2"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"angle": 1.0}, "needs a list of values"),
        ({"angle": [0, 90]}, "angle must be at most 3.14"),
        ({"norm": [[1, 2]]}, "norm must be a number or a list"),
        ({"rate": [1, -1]}, "rate must be at least 0"),
        ({"rate": (1, 2, 3)}, r"must be \(inner, outer\)"),
        ({"angle": [1], "pair": (1, 3)}, "from 1 to 2"),
        ({"angle": [1], "axes": {"angle": range(24)}}, "cannot be named 'angle'"),
    ],
)
def test_bad_scans_are_refused(starts, teacher, options, message):
    with pytest.raises(ValueError, match=message):
        js.scan(starts, teacher, **options)


@pytest.mark.parametrize(
    ("inner", "message"),
    [([[1], [2]], "one input"), ([[1, 0], [0, 0]], "unit 2 is zero"), ([[1, 0]], "at least 2")],
)
def test_a_teacher_with_no_angle_is_refused(inner, message):
    with pytest.raises(ValueError, match=message):
        js.vary_teacher(js.MLP(inner, np.ones(len(inner))), angle=[1])

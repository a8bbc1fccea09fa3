import numpy as np
import pandas as pd
import pytest
from reference import network, rows, velocity
from synthetic import stored

import jaxsing as js

NAMES = ["J1_1", "J1_2", "w1", "J2_1", "J2_2", "w2"]


def spectra(table):
    return table.filter(like="eigenvalue").to_numpy()


@pytest.fixture(scope="module")
def derivatives(teacher):
    """The loss at a vector of weights, with the paper's gradient and its complex-step Hessian."""

    def gradient(vector):
        return -velocity(vector.reshape(2, 3), rows(teacher)).ravel()

    def at(vector):
        hessian = [gradient(vector + 1e-30j * step).imag / 1e-30 for step in np.eye(6)]
        return js.loss(network(vector.reshape(2, 3)), teacher), gradient(vector), hessian

    return at


def test_a_solution_is_the_teacher_and_a_channel_is_a_run_on_its_way(teacher, derivatives):
    basins = js.sweep(js.random_starts(200, 2, 2), teacher)
    table = basins.attractor_table()
    assert table["attractor"].tolist() == list(range(len(basins.attractors)))
    assert set(table["outcome"]) == {"SOLVED", "CHANNEL"}
    for row, weights, spectrum in zip(
        table.itertuples(), table[NAMES].values, spectra(table), strict=True
    ):
        assert basins.attractor[row.run] == row.attractor
        assert row.at_limit == (row.outcome == "SOLVED")
        np.testing.assert_allclose(
            spectrum, np.linalg.eigvalsh(derivatives(weights)[2]), atol=1e-13
        )
        if row.at_limit:
            units = weights.reshape(2, 3)
            np.testing.assert_allclose(units[:, :2], basins.attractors.inner[row.attractor], 1e-10)
            np.testing.assert_allclose(np.sort(np.abs(units[:, 2])), [0.3, 0.5], 1e-10)
        else:
            np.testing.assert_array_equal(weights[2::3], basins.final.outer[row.run])
            assert row.loss == pytest.approx(4.0235442276e-4, rel=1e-7)
            assert row.singularity in ("OPPOSITE", "OVERLAP")
    pd.testing.assert_frame_equal(stored(basins, 13).attractor_table(), table)
    families = basins.attractor_table("family")
    assert families["copies"].tolist() == table.groupby("family").size().tolist()
    assert families["count"].tolist() == table.groupby("family")["count"].sum().tolist()
    assert (
        basins.attractor_table(largest=3)["count"].tolist() == table["count"].nlargest(3).tolist()
    )


def test_frozen_weights_neither_move_nor_enter_the_spectrum(teacher, derivatives):
    starts = js.random_starts(6, 2, 2)
    basins = js.sweep(starts, teacher, rate=(np.array([[1], [0]]), np.array([[0], [1]])))
    table = stored(basins, 4).attractor_table()
    assert len(table) == 12
    assert table["at_limit"].all()
    for row, weights, spectrum in zip(
        table.itertuples(), table[NAMES].values, spectra(table), strict=True
    ):
        free = (np.arange(6) % 3 == 2) == (row.run >= 6)
        loss, gradient, hessian = map(np.asarray, derivatives(weights))
        np.testing.assert_array_equal(
            weights[~free], np.asarray(js.flatten(starts))[row.run % 6, ~free]
        )
        assert np.abs(gradient[free]).max() < 1e-14 < 1e-6 < np.abs(gradient[~free]).max()
        assert row.loss == pytest.approx(loss, rel=1e-8)
        expected = np.linalg.eigvalsh(hessian[np.ix_(free, free)])
        np.testing.assert_allclose(spectrum[: free.sum()], expected, atol=1e-13)
        assert np.isnan(spectrum[free.sum() :]).all()


def test_a_sweep_with_no_attractor_has_an_empty_table(teacher):
    table = js.sweep(js.random_starts(5, 2, 2), teacher, 1).attractor_table("family")
    assert table.empty
    assert "w2" in table

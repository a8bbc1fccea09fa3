import pytest

from jaxsing.papers import spurious


def test_eight_units_end_in_safran_and_shamirs_minimum_as_often_as_theirs():
    experiments = spurious.Experiments(runs=256, widths=(8,))
    table = spurious.shares(experiments)
    row = dict(zip(table.header, table.rows[0], strict=True))
    assert float(row["p"]) > 0.05
    assert float(row["Loss"]) == pytest.approx(0.02151, abs=1e-5)
    stuck = len(experiments.stuck[8][0])
    assert row["MINIMUM"] == f"{stuck} of {stuck}"
    assert spurious.figure(experiments).axes[0].lines[0].get_ydata() == 100 * stuck / 256

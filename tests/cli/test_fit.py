import csv
import os
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from matplotlib import pyplot

import jaxsing as js
from jaxsing.cli import fit as command
from jaxsing.network.saving import read_model

X = np.random.default_rng(0).uniform(-2, 2, (40, 2)).round(4)
Y = np.tanh(2 * X[:, 0] - X[:, 1] + 1) - np.tanh(3 * X[:, 0] - 1)
FIT = "fit data.csv --target Y --ignore id --hidden 3"
NET = js.MLP([[1.0, -2.0]], [[3.0, 1.0]], activation="tanh")


def write(header="id,z,a,y", columns=(range(40), *X.T, Y), **options):
    with Path("data.csv").open("w", newline="") as file:
        csv.writer(file, **options).writerows([header.split(","), *zip(*columns, strict=True)])


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(command, "_figure", lambda *_: pyplot.figure(figsize=(1, 1)))


def test_fit_scores_a_network_beside_a_line_and_predict_applies_it(jaxsing):
    write("id,z,a,[/y] $^$")
    code, output = jaxsing("fit data.csv --target '[/Y] $^$' --ignore id --hidden 3")
    row = next(line for line in output.splitlines() if "[/y] $^$" in line)
    _, network, _, linear = map(float, row.split()[-4:])
    assert code == 0
    assert network > 0.99 > 0.5 > linear
    assert "fitted to all 40 rows" in output
    assert pyplot.imread("model.png").std() > 0.05
    model, inputs, _ = read_model(Path("model.json"))
    assert inputs == ["z", "a"]
    np.testing.assert_allclose(model(X), Y, atol=0.05)

    write("A,Z", X.T[::-1])
    assert jaxsing("predict model.json data.csv")[0] == 0
    predicted = np.loadtxt("predictions.csv", delimiter=",", skiprows=1)[:, -1]
    np.testing.assert_allclose(predicted, model(X), atol=1e-10)


def test_the_order_of_the_columns_does_not_change_the_fit(jaxsing, undrawn):
    write()
    jaxsing(FIT)
    write("Y,A,Z,ID", (Y, *X.T[::-1], range(40)), delimiter=";")
    jaxsing(f"{FIT} --output other")
    np.testing.assert_array_equal(js.load("other.json").inner[:, ::-1], js.load("model.json").inner)


def test_several_targets_and_layers(jaxsing, undrawn):
    write()
    line = "fit data.csv --target y --target id --input z --input a --hidden 4,3 --method elm"
    assert jaxsing(line)[0] == 0
    model, inputs, targets = read_model(Path("model.json"))
    assert (inputs, targets, model.top.outer.shape) == (["z", "a"], ["y", "id"], (3, 2))


def test_a_fit_that_diverges_writes_nothing(jaxsing):
    write()
    code, output = jaxsing(f"{FIT} --method backprop --rate 1e200")
    assert (code, os.listdir()) == (1, ["data.csv"])
    assert "diverged" in output


@pytest.mark.parametrize(
    ("line", "contents", "message"),
    [
        ("fit data.csv --target y", "n,y\nAda,1\n", "row 2, column 'n'"),
        ("fit data.csv --target y", ",x,y\n0,1,2\n", "--ignore 'column 1'"),
        ("fit data.csv --target y", "x,y\n1,2\n1,3\n", "at least 3 rows"),
        ("fit data.csv --target y", "x,y\n1,2\n2,2\n3,2\n4,2\n10,8\n", "row 6 holds the totals"),
        ("fit data.csv --target y", "x,x,y\n1,2,3\n", "both named 'x'"),
        ("fit data.csv --target y --ignore x", "x,y\n1,2\n", "no column left"),
        ("fit data.csv --target y --input Y", "x,y\n1,2\n", "twice"),
        ("fit data.csv --target y --hidden many", "", "--hidden"),
        ("fit other.csv --target y", "", "no file other.csv"),
        ("predict data.csv data.csv", "x,y\n1,2\n", "not a jaxsing model file"),
        ("predict m.json data.csv --output data.csv --overwrite", "", "is being read"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(jaxsing, line, contents, message):
    Path("data.csv").write_text(contents)
    code, output = jaxsing(line)
    assert (code, os.listdir()) == (1, ["data.csv"])
    assert message in output.strip().splitlines()[-1]


@pytest.mark.parametrize(
    ("line", "name"), [(FIT, "model.json"), ("predict m.json data.csv", "predictions.csv")]
)
def test_an_earlier_file_is_not_replaced_unasked(jaxsing, line, name):
    Path(name).write_text("mine")
    code, output = jaxsing(line)
    assert (code, Path(name).read_text()) == (1, "mine")
    assert "--overwrite" in output


def test_predict_keeps_the_rows_and_their_text_stays_text(jaxsing):
    js.save("m.json", NET, inputs=["a", "b"], targets=["p", "q"])
    text = "May\nid;b;a;note;predicted p\n007;0;-0,5;=1+1;1\n\n008;1;2;é;2\n"
    Path("data.csv").write_text(text, "utf-8")
    expected = np.tanh(-0.5)
    assert jaxsing("predict m.json data.csv")[0] == 0
    rows = [line.split(";") for line in Path("predictions.csv").read_text("utf-8-sig").splitlines()]
    assert [row[0] for row in rows] == ["May", "id", "007", "", "008"]
    assert rows[1][-3:] == ["predicted p", "predicted p (2)", "predicted q"]
    assert rows[2][:4] == ["007", "0", "-0,5", "'=1+1"]
    assert rows[2][-1].startswith("-0,4621")

    assert jaxsing("predict m.json data.csv --output once.xlsx")[0] == 0
    assert jaxsing("predict m.json once.xlsx")[0] == 0
    row = openpyxl.load_workbook("predictions.xlsx").active[3]
    assert [cell.value for cell in row[:5]] == ["007", 0, -0.5, "=1+1", 1]
    assert row[3].data_type == "s"
    assert [cell.value for cell in row[5:]] == pytest.approx([3 * expected, expected] * 2)


def test_a_model_without_names_takes_them_from_the_options(jaxsing):
    js.save("m.json", NET)
    write()
    assert "--input" in jaxsing("predict m.json data.csv")[1]
    assert jaxsing("predict m.json data.csv --input z --input a")[0] == 0
    predicted = np.loadtxt("predictions.csv", delimiter=",", skiprows=1)[:, -2:]
    np.testing.assert_allclose(predicted, NET(X))


def test_predict_warns_of_a_row_of_totals(jaxsing):
    js.save("m.json", NET, inputs=["a", "b"])
    write("a,b", np.vstack([X, X.sum(0)]).T)
    code, output = jaxsing("predict m.json data.csv")
    assert code == 0
    assert "row 42 holds the totals" in output

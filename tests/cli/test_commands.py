import csv
import itertools
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot

import jaxsing as js
from jaxsing.basins.plan import Plan
from jaxsing.basins.store.journal import Journal
from jaxsing.papers import bpwa
from jaxsing.papers.table import Table
from jaxsing.singular import audit

SETTINGS = """\
# Réglages
t_end = 50
size = 3
rate = [1, 0.5]

[teacher]
inner = [[1, 0], [0, 1]]
outer = [0.5, 0.25]

[grid]
J1_2 = [-1, 1]
w2 = [0, 2]
"""


def test_sweep_maps_the_papers_plane(jaxsing, teacher):
    code, output = jaxsing("sweep --size 16")
    values = np.linspace(-1.5, 1.5, 16)
    expected = js.sweep(js.grid(js.guo.table_1_start(), w1=values, w2=values), teacher)
    assert code == 0
    assert f"{expected.shares()[js.Outcome.CHANNEL]:.2%}" in output
    np.testing.assert_array_equal(js.load_basins("basins.zarr").attractor, expected.attractor)
    assert pyplot.imread("basins.png").std() > 0.1


def test_flow_follows_table_1_to_its_fate(jaxsing):
    code, output = jaxsing("flow --target-loss 2e-4 --output runs/one")
    assert code == 0
    assert "SOLVED" in output
    data = xr.open_zarr("runs/one.zarr")
    assert float(data.hitting_time) == pytest.approx(2_999_639, rel=1e-5)
    assert data.student_inner.dims == ("t", "unit", "input")
    assert Path("runs/one.png").exists()


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_options_take_precedence_over_the_file(jaxsing, encoding, newline):
    Path("run.toml").write_text(SETTINGS, encoding=encoding, newline=newline)
    assert jaxsing("sweep run.toml --t-end 0 --teacher-outer [2,3]")[0] == 0
    data = xr.open_zarr("basins.zarr")
    assert data.outcome.sizes == {"J1_2": 3, "w2": 3}
    assert (data.t_end, float(data.outer_rate)) == (0, 0.5)
    assert data.teacher_outer.values.tolist() == [2, 3]
    assert data.teacher_inner.values.tolist() == [[1, 0], [0, 1]]


def test_random_starts_and_a_plane(jaxsing):
    assert jaxsing("sweep --random 9 --seed 4 --scale 2 --t-end 1 --output draws")[0] == 0
    expected = js.random_starts(9, 2, 2, seed=4, scale=2)
    np.testing.assert_array_equal(js.load_basins("draws.zarr").starts.inner, expected.inner)
    corner = "{inner = [[1, 0], [0, 1]], outer = [%d, 1]}"
    Path("plane.toml").write_text(
        f"[plane]\nfirst = {corner % 1}\nsecond = {corner % 2}\nb = [0, 1]"
    )
    assert jaxsing("sweep plane.toml --size 5 --t-end 1")[0] == 0
    assert xr.open_zarr("basins.zarr").start_outer.sel(a=0, b=1).values.tolist() == [2, 1]


@pytest.mark.parametrize("command", ["sweep --size 2", "flow"])
def test_an_earlier_result_is_replaced_only_when_asked(jaxsing, command):
    assert jaxsing(f"{command} --t-end 1 --output a")[0] == 0
    code, output = jaxsing(f"{command} --t-end 2 --output a")
    assert (code, xr.open_zarr("a.zarr").t_end) == (1, 1)
    assert "--overwrite" in output
    assert jaxsing(f"{command} --t-end 2 --output a --overwrite")[0] == 0
    assert xr.open_zarr("a.zarr").t_end == 2


@pytest.mark.parametrize(
    ("line", "contents", "message"),
    [
        ("sweep --t-end -1", None, "t_end must be at least 0"),
        ("sweep --size 0", None, "size"),
        ("sweep --scheduler nonsense", None, "scheduler must look like"),
        ("sweep --vary width=1:2:3", None, "vary.width: Input should be"),
        ("sweep --vary angle=1:2", None, "--vary must look like"),
        ("show nowhere.zarr", None, "does not exist"),
        ("sweep --activation swish", None, "Error: activation must be one of"),
        ("sweep --data a.csv", None, "data.target is missing; give it with --target"),
        ("sweep --size 10000000", None, "too many; the limit is"),
        ("sweep --grid w9=0:1", None, "no weight 'w9'"),
        ("sweep --grid w1", None, "--grid must look like"),
        ("sweep --grid w1=0:1 --random 5", None, "give only one"),
        ("sweep --seed 1", None, "--random"),
        ("sweep --rate fast", None, "rate"),
        ("sweep --size 2 --solver Nope", None, "solver must name"),
        ("flow --teacher-inner [[1,2]]", None, "teacher.outer must have"),
        ("sweep --output .", None, "output must end in a name"),
        ("flow --t-end 1 --max-steps 99999999999999999999", None, "max_steps is too large"),
        ("flow --teacher-inner [[1,2]] --teacher-outer [1,2]", None, "teacher.outer must have"),
        (
            "flow --teacher-inner [[1,nan]] --teacher-outer [1]",
            None,
            "teacher.inner must be finite",
        ),
        ("flow --teacher-inner [[1,2,3]] --teacher-outer [1]", None, "--student-inner"),
        ("flow --student-outer 1;2", None, "--student-outer must be a list"),
        ("flow --rule newton", None, "rule must be one of"),
        ("sweep --size 2 --damping 0.1", None, "damping"),
        ("verify --units 0", None, "units must be at least 1"),
        ("verify --units 1000000", None, "GB of memory"),
        ("verify a.toml", b"t_end = 5", "unknown setting 't_end'"),
        ("reproduce singularities --only figure-9", None, "--only must be one of"),
        ("reproduce singularities --output a.toml", b"a file", "cannot be written"),
        ("flow missing.toml", None, "missing.toml"),
        ("sweep a.toml", b"tend = 5", "unknown setting 'tend'"),
        ("sweep a.toml", b"[teacher]\ninnr = [[1]]\nouter = [1]", "unknown setting 'teacher.innr'"),
        ("sweep a.toml", b"t_end = true", "t_end: a number is needed"),
        ("sweep a.toml", b"tol = 0,5", "line 1"),
        ("sweep --rule bpwa --grid w1=0:1", None, "solves for w1"),
        ("sweep a.toml", "tol = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(jaxsing, line, contents, message):
    if contents:
        Path("a.toml").write_bytes(contents)
    code, output = jaxsing(line)
    assert code == 1
    assert message in output
    assert len(output.strip().splitlines()) == 1
    assert {path.name for path in Path().iterdir()} <= {"a.toml"}


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ("--t-end 0", "MOVING"),
        ("--t-end 6000 --student-outer [-0.12,-0.9]", "MOVING"),
        ("--student-outer [nan,1]", "FAILED"),
        ("--student-inner [[0.2,-0.5],[0.7,0.4]] --student-outer [0.5,0.3]", "SOLVED"),
    ],
)
def test_every_flow_gets_its_picture(jaxsing, options, outcome):
    code, output = jaxsing(f"flow {options}")
    assert code == 0
    assert outcome in output
    assert Path("flow.png").exists()


def test_an_unknown_option_is_named(jaxsing):
    code, output = jaxsing("sweep --colour red")
    assert code == 2
    assert "colour" in output


def test_flow_prints_its_plateaus(jaxsing):
    code, output = jaxsing("flow --t-end 6000 --student-outer [-0.12,-0.9]")
    assert code == 0
    assert "ELIMINATION of unit 1" in output
    assert "1104.852" in output


@pytest.mark.parametrize("command", ["flow", "sweep"])
def test_the_rule_and_its_damping_are_passed_on_only_when_given(jaxsing, monkeypatch, command):
    def refuse(*_, **options):
        raise ValueError({name: options[name] for name in ("rule", "damping") if name in options})

    monkeypatch.setattr(js, command, refuse)
    Path("run.toml").write_text('rule = "natural"\ndamping = 1')
    for options, passed in [
        ("", {}),
        ("--rule bpwa", {"rule": "bpwa"}),
        ("run.toml --damping 0.01", {"rule": "natural", "damping": 0.01}),
    ]:
        assert jaxsing(f"{command} --t-end 1 {options}")[1].strip() == f"Error: {passed}"


def test_the_default_map_of_bpwa_varies_inner_weights(jaxsing, monkeypatch):
    def refuse(starts, *_, **options):
        raise ValueError(np.ptp(js.flatten(starts), axis=(0, 1)).tolist())

    monkeypatch.setattr(js, "sweep", refuse)
    assert "[0.0, 0.0, 0.0, 3.0, 3.0, 0.0]" in jaxsing("sweep --rule bpwa --size 2")[1]


def test_verify_fails_only_the_formulas_with_a_planted_mistake(jaxsing, monkeypatch):
    monkeypatch.setattr(audit, "hessian", lambda *networks: js.hessian(*networks) * (1 + 1e-8))
    monkeypatch.setattr(audit, "fisher", lambda student: js.fisher(student) * np.nan)
    Path("check.toml").write_text("points = 4\n[teacher]\nouter = [300, -2]")
    code, output = jaxsing("verify check.toml --units 2")
    verdicts = [line.split()[-1] for line in output.strip().splitlines()[1:7]]
    assert (code, verdicts) == (1, ["passed", "FAILED", "FAILED", "passed", "passed", "passed"])


def test_verify_passes_on_a_users_teacher(jaxsing):
    code, output = jaxsing("verify --teacher-inner [[3,0],[1,1]] --points 4 --tol 1e-12")
    assert code == 0
    assert "6 of 6 agree" in output


def test_reproduce_writes_the_papers_numbers_beside_ours(jaxsing):
    code, output = jaxsing("reproduce singularities --only table-1 --only table-2 --only figure-1")
    assert code == 0
    assert "0.290066" in output
    for name in ("table-1", "table-2"):
        table = np.genfromtxt(f"singularities/{name}.csv", delimiter=",", names=True)
        np.testing.assert_allclose(table["jaxsing"], table["Paper"], atol=1e-4)
    assert pyplot.imread("singularities/figure-1.png").std() > 0.1


def test_reproduce_checks_every_file_before_any_work(jaxsing, monkeypatch):
    Path("mine").mkdir()
    Path("mine/table-2.csv").write_text("mine")
    with monkeypatch.context() as patch:
        patch.setattr(js, "flow", lambda *_, **__: pytest.fail("the work began"))
        code, output = jaxsing("reproduce singularities --output mine")
    assert (code, Path("mine/table-2.csv").read_text()) == (1, "mine")
    assert "--overwrite" in output
    assert jaxsing("reproduce singularities --output mine --only table-2 --overwrite")[0] == 0
    assert [path.read_text()[:6] for path in Path("mine").iterdir()] == ["Weight"]


def test_reproduce_leaves_no_half_written_file(jaxsing, monkeypatch):
    def rows():
        yield "a"
        raise OSError("No space left on device")

    Path("bpwa").mkdir()
    Path("bpwa/table-3.csv").write_text("earlier")
    monkeypatch.setitem(bpwa.TABLES, "table-3", lambda _: Table("", ["A"], [["a"]]))
    monkeypatch.setattr(csv, "writer", lambda file: file.writelines(rows()))
    assert jaxsing("reproduce bpwa --only table-3 --overwrite")[0] == 1
    assert [path.read_text() for path in Path("bpwa").iterdir()] == ["earlier"]


def test_reproduce_bpwa_passes_on_its_trials_and_seed(jaxsing, monkeypatch):
    def table(experiments):
        return Table("", ["Trials", "Seed"], [[str(experiments.data_sets), str(experiments.seed)]])

    monkeypatch.setitem(bpwa.TABLES, "table-3", table)
    assert jaxsing("reproduce bpwa --only table-3 --trials 7 --seed 2")[0] == 0
    assert Path("bpwa/table-3.csv").read_text().split() == ["Trials,Seed", "7,2"]


def test_an_interrupted_sweep_is_shown_as_such_and_resumes(jaxsing, tmp_path, monkeypatch):
    monkeypatch.setattr(Plan, "block", 480)
    write, earlier = Journal.write, itertools.count()

    def interrupted(journal, computed):
        if next(earlier):
            raise KeyboardInterrupt
        return write(journal, computed)

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "write", interrupted)
        assert jaxsing("sweep --size 30")[0] == 130
    assert "UNFINISHED: 450 starts are done" in jaxsing("show basins.zarr")[1]
    assert "tol was 1e-06 and is now 0.001" in jaxsing("sweep --size 30 --tol 1e-3")[1]
    assert jaxsing("sweep --size 30")[0] == 0
    status, output = jaxsing("show basins.zarr")
    assert (status, "UNFINISHED" in output) == (0, False)
    assert "900 starts (30 w1 × 30 w2)" in output
    assert "0.000402354" in output
    assert f"entropy {js.basin_entropy(js.load_basins('basins.zarr')).entropy:.3f}" in output
    assert (tmp_path / "basins-summary.png").exists()
    assert "exists" in jaxsing("show basins.zarr --output basins")[1]


def test_vary_makes_a_scan(jaxsing):
    status, output = jaxsing("sweep --random 40 --vary rate=1:100:3 --t-end 1e4")
    basins = js.load_basins("basins.zarr")
    assert (status, basins.shape) == (0, (3, 40))
    np.testing.assert_allclose(basins.axes[0].values, [1, 10, 100])
    assert f"{(basins.outcome[2] == js.Outcome.SOLVED).mean():.2%}" in output


def test_a_table_takes_the_place_of_the_teacher(jaxsing, tmp_path):
    (tmp_path / "xor.csv").write_text("id,a,b,y\np,0,0,0\nq,0,1,1\nr,1,0,1\ns,1,1,0\n")
    options = "--data xor.csv --target y --ignore id --activation sigmoid --biases --t-end 100"
    assert jaxsing(f"sweep --random 5 {options}")[0] == 0
    basins = js.load_basins("basins.zarr")
    errors = basins.final([[0, 0], [0, 1], [1, 0], [1, 1]]) - np.array([[0, 1, 1, 0]])
    np.testing.assert_allclose(basins.loss, (errors**2).mean(1) / 2, rtol=1e-10)
    assert (basins.starts.activation, basins.starts.inner_bias.shape) == ("sigmoid", (5, 2))
    assert jaxsing("show basins.zarr")[0] == 0


def test_flow_takes_an_activation(jaxsing):
    status, output = jaxsing("flow --activation relu --t-end 10")
    start, teacher = (
        js.MLP(n.inner, n.outer, activation="relu")
        for n in (js.guo.table_1_start(), js.guo.teacher())
    )
    assert status == 0
    assert f"{js.flow(start, teacher, 10).loss[-1]:.7g}" in output
    assert xr.open_zarr("flow.zarr").activation == "relu"

import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot

import jaxsing as js
from jaxsing.cli.app import main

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


@pytest.fixture
def jaxsing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["jaxsing", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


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
        ("sweep --size 10000000", None, "GB of memory"),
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
        ("flow missing.toml", None, "missing.toml"),
        ("sweep a.toml", b"tend = 5", "unknown setting 'tend'"),
        ("sweep a.toml", b"[teacher]\ninnr = [[1]]\nouter = [1]", "unknown setting 'teacher.innr'"),
        ("sweep a.toml", b"t_end = true", "t_end: a number is needed"),
        ("sweep a.toml", b"tol = 0,5", "line 1"),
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

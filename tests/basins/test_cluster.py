import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import victim
import xarray as xr
from distributed import Client, LocalCluster
from typer.testing import CliRunner

import jaxsing as js
from jaxsing.basins import dispatch
from jaxsing.basins.plan import Plan
from jaxsing.cli.app import app

# Dask leaves the sockets of a killed process to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def files(store):
    return {p.relative_to(store): p.read_bytes() for p in store.rglob("*") if p.is_file()}


def assert_same(first, second):
    xr.testing.assert_identical(js.to_xarray(first), js.to_xarray(second))


def test_a_sweep_killed_at_20_random_moments_resumes_to_the_same_store(
    client, tmp_path, monkeypatch
):
    monkeypatch.setattr(Plan, "block", victim.BLOCK)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["jaxsing.basins.store.opening", "distributed", "jaxsing.papers"]
    )
    receiver, sender = context.Pipe(duplex=False)

    def run(moment, store):
        arguments = (moment, store, client.scheduler.address, sender)
        process = context.Process(target=victim.sweep_until, args=arguments)
        process.start()
        process.join()
        return process.exitcode

    whole = tmp_path / "whole.zarr"
    assert run(-1, whole) == 0
    expected, moments = victim.sweep(None), receiver.recv()
    assert_same(js.load_basins(whole), expected)
    blocks_kept = set()
    for moment in np.random.default_rng(0).choice(moments - 10, 20, replace=False).tolist():
        store = tmp_path / f"{moment}.zarr"
        assert run(moment, store) == -signal.SIGKILL
        blocks_kept.add(len(list(store.glob("limits/*.npz"))))
        with pytest.raises(
            (ValueError, FileNotFoundError), match=r"unfinished|not a jaxsing|exist"
        ):
            js.load_basins(store)
        assert_same(victim.sweep(store), expected)
        assert files(store) == files(whole)
    assert blocks_kept > {0, 4}


def test_the_command_line_uses_a_scheduler(client, tmp_path, teacher):
    arguments = ["--random", "200", "--scheduler", client.scheduler.address]
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    result = CliRunner().invoke(app, ["sweep", *arguments, "--output", str(tmp_path / "a")])
    assert result.exit_code == 0
    assert client.run(lambda dask_worker: dask_worker.state.executed_count) != before
    assert_same(js.load_basins(tmp_path / "a.zarr"), js.sweep(js.random_starts(200, 2, 2), teacher))


def test_killing_a_worker_changes_nothing(client, teacher, monkeypatch):
    monkeypatch.setattr(Plan, "least_sent", 100)
    starts, pids, counts = js.random_starts(6000, 2, 2), client.run(os.getpid), []

    def kill_early(count):
        counts.append(count)
        if len(counts) == 3:
            os.kill(next(iter(pids.values())), signal.SIGKILL)

    basins = js.sweep(starts, teacher, executor=client.get_executor(), progress=kill_early)
    assert set(client.run(os.getpid).values()) != set(pids.values())
    assert sum(counts) == 6000
    assert_same(basins, js.sweep(starts, teacher))


def test_an_executor_holds_few_batches_at_a_time(teacher, monkeypatch):
    monkeypatch.setattr(Plan, "least_sent", 10)
    monkeypatch.setattr(dispatch, "_FIRST_BATCHES", 2)
    futures, waiting = [], []

    class Watched(ThreadPoolExecutor):
        def submit(self, *arguments):
            waiting.append(sum(not future.done() for future in futures))
            futures.append(super().submit(*arguments))
            return futures[-1]

    starts = js.random_starts(500, 2, 2)
    with Watched(2) as executor:
        assert_same(js.sweep(starts, teacher, executor=executor), js.sweep(starts, teacher))
    assert len(futures) > 50
    assert 2 <= max(waiting) < 6


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_are_refused_before_they_hang(teacher):
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as executor,
        pytest.raises(ValueError, match="spawn"),
    ):
        js.sweep(teacher, teacher, executor=executor)


SEVERAL_DEVICES = """
import jax, numpy as np, jaxsing as js
from jaxsing.basins import batch

jax.config.update("jax_num_cpu_devices", 2)
devices, find_fates = [], batch.find_fates

def watched(programs, *arguments):
    devices.extend(jax.tree.leaves(programs.advance.compiled.output_shardings)[0].device_set)
    return find_fates(programs, *arguments)

batch.find_fates = watched
starts, teacher = js.random_starts(1000, 1, 1), js.MLP([[0.7]], [0.4])
both = js.sweep(starts, teacher)
assert set(devices) == set(jax.devices()) and len(devices) > 1
devices.clear()
with jax.default_device(jax.devices()[1]):
    one = js.sweep(starts, teacher)
assert set(devices) == {jax.devices()[1]}
for name in both.arrays:
    np.testing.assert_array_equal(both.arrays[name], one.arrays[name])
"""


def test_batches_go_to_every_local_device_unless_one_is_chosen():
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", SEVERAL_DEVICES], env=environment, check=True)

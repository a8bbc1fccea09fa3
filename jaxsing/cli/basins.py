"""`jaxsing sweep` and `jaxsing show`."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
from rich.console import Console

import jaxsing as js
from jaxsing.basins.store.opening import OtherStoreError
from jaxsing.cli import inputs
from jaxsing.cli.files import check_writable, named_files, progress_bar, refuse_to_replace
from jaxsing.cli.pictures import finish
from jaxsing.cli.settings import SweepSettings
from jaxsing.cli.summary import print_outcomes, print_summary
from jaxsing.network.extras import from_extra

_SECONDS_TO_CONNECT = 10


def sweep(settings: SweepSettings, overwrite: bool) -> None:
    """`jaxsing sweep`."""
    picture, store = named_files(settings.output, ".png", ".zarr")
    # Beside a store, the picture is that store's: the sweep either resumes it or is refused.
    refuse_to_replace(picture, overwrite or (store / "zarr.json").exists())
    check_writable(store, settings.output)
    teacher = inputs.teacher(settings)
    starts, axes = inputs.starts(settings, teacher)
    options = inputs.options(settings)
    options |= {"axes": axes, "store": store, "overwrite": overwrite}
    varied = inputs.varied(settings)
    count = math.prod([*starts.batch_shape, *map(len, varied.values())])
    run: Callable = js.scan if varied else js.sweep
    with _cluster(settings.scheduler) as executor, progress_bar() as progress:
        task = progress.add_task("Sweeping", total=count)
        options |= {"executor": executor, "progress": functools.partial(progress.advance, task)}
        try:
            basins = run(starts, teacher, settings.t_end, **options | varied)
        except OtherStoreError as error:
            remedy = "Choose another --output, or add --overwrite"
            raise FileExistsError(f"{error.reason}. {remedy}") from None
        except KeyboardInterrupt:
            Console(stderr=True).print("Interrupted. The same command resumes.")
            raise
    print_outcomes(basins)
    _draw(basins, picture, store)


def show(store: Path, output: str | None, overwrite: bool) -> None:
    """`jaxsing show`."""
    basins = js.open_basins(store, unfinished=True)
    name = output or f"{store.resolve().with_suffix('')}-summary"
    (picture,) = named_files(name, ".png")
    refuse_to_replace(picture, overwrite or output is None)
    print_summary(basins)
    check_writable(picture, name)
    _draw(basins, picture)


def _draw(basins: js.Basins, picture: Path, *written: Path) -> None:
    marks = {"Table 1's start": js.guo.table_1_start(), "Table 2's start": js.guo.table_2_start()}
    papers = eqx.tree_equal(*jax.device_get((basins.teacher, js.guo.teacher())))
    finish(basins.plot(marks=marks if papers else {}), picture, *written)


@contextlib.contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    with from_extra("dask", "--scheduler"):
        from distributed import Client
        from distributed.comm import get_address_host_port
    try:
        get_address_host_port(address)  # A Client with a bad address hangs as it closes.
    except (ValueError, NotImplementedError):
        raise ValueError(f"scheduler must look like tcp://HOST:8786, got {address!r}") from None
    with Client(address, set_as_default=False, timeout=_SECONDS_TO_CONNECT) as client:
        if not client.nthreads():
            Console(stderr=True).print("The cluster has no workers yet. Waiting for one.")
        yield client

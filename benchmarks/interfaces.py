"""Time every public function and every command, cold and warm, on a small input and a large one.

The large input has ten times as much of what "Small input" names. Brackets after a time give the
number of programs that were compiled. It needs the extras `sklearn` and `explore`. A result's
`plot`, `to_xarray`, `to_pandas` and `repr` are covered by its one line in `interface_cases.py`.

Functions run in this process, with no compilation cache on disk. Each time is of one call, up to
the moment when its arrays are ready and its figure is drawn.

  First        Cold: the caches of JAX, Equinox and jaxsing's modules were just emptied. Those
               modules are already imported, JAX's backend has started, and other libraries keep
               their caches. A result that the call takes, such as a run, was made beforehand.
  Warm         The next call, on new values of the same shapes.
  Resized      The programs compiled by a call on 1% less, where that should need none.
  Large first  The next call, on the large input. The small one's programs are still there.
  Large warm   The last call, on new values. It has the teacher of "Warm", and "Growth" is the
               ratio of the two. That is flagged beyond twice the "Need", if it takes over 50 ms.

The two first calls have one teacher and the other three have another, and some teachers are slower.

Commands run in new processes, so their times include imports.

  First        Cold: the command has a compilation cache of its own, which is empty. "Compiling" is
               the share of its wall time in which JAX traced, lowered or compiled.
  Second       The same command again. "Gain" must be 2× if that share was over half.
  Large        The large input, with the cache that those two left.
"""

import argparse
import dataclasses
import functools
import gc
import importlib
import inspect
import os
import pkgutil
import sys
import tempfile
import time
import traceback
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import equinox as eqx
import interface_inputs
import jax
import numpy as np
from interface_cases import Case, all_cases, public_names
from interface_clock import (
    Clock,
    Compilations,
    Timing,
    cpu_time,
    grows_too_fast,
    print_header,
    print_row,
)
from interface_commands import COMMANDS, command_names, time_commands, time_help, time_imports
from matplotlib import pyplot as plt

import jaxsing as js

_CALLS = {  # Which of two sets of values each call gets, and at what scale.
    "first": (0, 1),
    "warm": (1, 1),
    "resized": (1, 0.99),
    "large first": (0, 10),
    "large warm": (1, 10),
}
_LOADED_BY_CALLS = ("pandas", "scipy.stats", "xarray")
_PARTS = ("imports", "help", "commands", "functions")


class Draw:
    """The inputs for one seed and one scale, each made when it is first needed."""

    def __init__(self, seed: tuple[int, int], scale: float, folder: Path) -> None:
        self._seed, self._made = (
            seed,
            {"scale": scale, "folder": Path(tempfile.mkdtemp(dir=folder))},
        )

    def arguments(self, function: Callable[..., Any]) -> dict[str, Any]:
        """The inputs that its parameters name."""
        rng = np.random.default_rng([*self._seed, zlib.crc32(function.__name__.encode())])
        names = inspect.signature(function).parameters
        return {name: rng if name == "rng" else self._input(name) for name in names}

    def time(self, function: Callable[..., Any], clock: Clock) -> Timing:
        """One call, on inputs that remember nothing of earlier calls."""
        arguments = self.arguments(function)
        for part in filter(_is_result, _parts(arguments)):
            for name in [*vars(part)]:
                if isinstance(getattr(type(part), name, None), functools.cached_property):
                    del vars(part)[name]
        with Compilations().listening() as record:
            start = clock()
            result = _ready(function(**arguments))
            for number in plt.get_fignums():
                plt.figure(number).canvas.draw()
            seconds = clock() - start
        plt.close("all")
        if function.__module__ == interface_inputs.__name__:
            self._made[function.__name__] = result
        return Timing(seconds, record.count)

    def _input(self, name: str) -> Any:
        if name not in self._made:
            function = getattr(interface_inputs, name)
            self._made[name] = _ready(function(**self.arguments(function)))
        return self._made[name]


def time_functions(cases: list[Case], clock: Clock, seed: int, folder: Path) -> list[str]:
    """Print a row for each case, and return the names of any that raised an error."""
    jax.config.update("jax_enable_compilation_cache", False)
    plt.switch_backend("agg")
    caches, failures = _load_everything(), []
    draws = {call: Draw((seed, which), scale, folder) for call, (which, scale) in _CALLS.items()}
    print_header("Function", "Small input", *map(str.capitalize, _CALLS), "Growth", "Need")
    for case in cases:
        try:
            _print_case(case, _time_case(case, draws, caches, clock))
        except Exception as error:  # The other cases should not have to run again.
            traceback.print_exc()
            failures.append(case.name)
            print_row(f"`{case.name}`", *[""] * 8, missed=[type(error).__name__])
    return failures


def _time_case(
    case: Case, draws: dict[str, Draw], caches: list[Any], clock: Clock
) -> dict[str, Timing]:
    calls = [*_CALLS] if case.size else ["first", "warm"]
    if case.size and case.size.shares_code == "none":
        calls.remove("resized")
    for call in calls:
        draws[call].arguments(case.call)
    for cache in caches:
        cache.cache_clear()
    eqx.clear_caches()
    jax.clear_caches()
    plt.close("all")
    gc.collect()
    return {call: draws[call].time(case.call, clock) for call in calls}


def _print_case(case: Case, timings: dict[str, Timing]) -> None:
    first, warm, size = timings["first"], timings["warm"], case.size
    if size is None:
        print_row(
            f"`{case.name}`",
            "",
            first,
            warm,
            *[""] * 5,
            missed=["compiles again"] * bool(warm.compiled),
        )
        return
    resized = timings["resized"].compiled if "resized" in timings else ""
    large_first, large = timings["large first"], timings["large warm"]
    targets = {
        "compiles again": warm.compiled or large.compiled,
        "compiles for a size": resized or (large_first.compiled and size.shares_code == "all"),
        "growth": grows_too_fast(warm, large, size.need),
    }
    growth = (f"{large.seconds / warm.seconds:.1f}×", f"{size.need:g}×")
    missed = [target for target, is_missed in targets.items() if is_missed]
    print_row(
        f"`{case.name}`",
        size.small,
        first,
        warm,
        resized,
        large_first,
        large,
        *growth,
        missed=missed,
    )


def _load_everything() -> list[Any]:
    """Import all that a call might, start JAX and matplotlib, and return jaxsing's caches."""
    names = [module.name for module in pkgutil.walk_packages(js.__path__, "jaxsing.")]
    modules = [importlib.import_module(name) for name in names if name != "jaxsing.__main__"]
    for name in _LOADED_BY_CALLS:
        importlib.import_module(name)
    jax.jit(abs)(1.0).block_until_ready()
    plt.figure().suptitle("$t$").figure.canvas.draw()
    plt.close("all")
    gc.freeze()  # Or each collection would go through all of those modules.
    return [
        value
        for module in modules
        for value in vars(module).values()
        if hasattr(value, "cache_clear")
    ]


def _ready(result: Any) -> Any:
    jax.block_until_ready([part for part in _parts(result) if isinstance(part, jax.Array)])
    return result


def _parts(tree: Any) -> Iterator[Any]:
    """The leaves and the dataclasses. JAX cannot see into some, and would make deferred starts."""
    for part in jax.tree.leaves(tree, is_leaf=_is_result):
        yield part
        if _is_result(part):
            yield from _parts(vars(part))


def _is_result(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def _require_cases(cases: list[Case]) -> None:
    functions = public_names() - {case.name.partition(",")[0] for case in cases}
    commands = set(command_names()) - set(COMMANDS)
    gaps = {"interface_cases.py": functions, "interface_commands.py": commands}
    if functions or commands:
        lines = (
            f"{file} has no case for {', '.join(sorted(gap))}" for file, gap in gaps.items() if gap
        )
        sys.exit("\n".join(lines))


def main() -> None:
    """Run the parts that were asked for."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--only",
        nargs="+",
        default=_PARTS,
        metavar="NAME",
        help=f"{', '.join(_PARTS)}, or names such as sweep, Run.at, Run and 'jaxsing sweep'",
    )
    parser.add_argument("--seed", type=int, default=0, help="of all inputs")
    parser.add_argument(
        "--cpu-time", action="store_true", help="of all threads, for a busy machine"
    )
    options = parser.parse_args()
    cases, only = all_cases(), set(options.only)
    _require_cases(cases)
    # A case answers to its part, its name, its name without the variant, and its class or module.
    called = {
        c: {"functions", c.name, c.name.partition(",")[0], c.name.partition(".")[0]} for c in cases
    }
    if unknown := only.difference(_PARTS, *called.values(), (f"jaxsing {n}" for n in COMMANDS)):
        parser.error(f"no case is called {', '.join(sorted(unknown))}")

    clock = cpu_time if options.cpu_time else time.perf_counter
    kind = "CPU" if options.cpu_time else "Wall"
    print(f"{kind} times on {os.cpu_count()} cores, JAX {jax.__version__}, seed {options.seed}")
    if "imports" in only:
        time_imports(clock)
    if "help" in only:
        time_help(clock)
    with tempfile.TemporaryDirectory() as folder:
        # The commands come first, before this process takes a GPU's memory.
        if commands := [name for name in COMMANDS if only & {"commands", f"jaxsing {name}"}]:
            time_commands(commands, clock, options.seed, Path(folder))
        chosen = [case for case in cases if only & called[case]]
        failures = time_functions(chosen, clock, options.seed, Path(folder)) if chosen else []
    print(f"\nJAX's device: {jax.devices()[0].device_kind}")
    if failures:
        sys.exit(f"These cases raised an error: {'; '.join(failures)}")


if __name__ == "__main__":
    main()

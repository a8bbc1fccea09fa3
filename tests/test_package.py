import os
import subprocess
import sys

import jax
import pytest

import jaxsing as js


def python(code):
    environment = {key: value for key, value in os.environ.items() if key != "JAX_ENABLE_X64"}
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.parametrize("imports", ["jax, jaxsing", "jaxsing, jax"])
def test_import_turns_on_64_bits_in_either_order(imports):
    assert python(f"import {imports}; print(jax.numpy.ones(1).dtype)").strip() == "float64"


def test_the_command_line_loads_without_jax():
    assert python("import sys, jaxsing.cli.app; print('jax' in sys.modules)").strip() == "False"


@pytest.mark.parametrize("name", ["loss", "gradient", "hessian", "flow", "sweep"])
def test_single_precision_is_refused_with_the_remedy(teacher, name):
    extra = (1.0,) if name in ("flow", "sweep") else ()
    with jax.enable_x64(False), pytest.raises(RuntimeError, match="jax_enable_x64"):
        getattr(js, name)(teacher, teacher, *extra)


def test_every_public_name_loads_and_is_documented():
    assert {"MLP", "flow", "sweep", "Outcome"} <= set(js.__all__)
    assert all(getattr(js, name).__doc__ for name in js.__all__)
